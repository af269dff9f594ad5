// Prometheus metrics over HTTP.
#pragma once

#include <memory>
#include <string>

#include "server/metrics/monitor.h"
#include "server/repository/repository.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace sennit::server {

// Answers GET /metrics. Each scrape reads its sources afresh, so requests pay nothing for it.
class MetricsEndpoint {
 public:
  // `address` is "host:port". The sources must outlive the endpoint.
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(const std::string& address,
                                                                const Repository& repository,
                                                                const Scheduler& scheduler,
                                                                Monitor& monitor);
  ~MetricsEndpoint();

  int port() const;

 private:
  MetricsEndpoint();

  std::shared_ptr<prometheus::Collectable> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace sennit::server

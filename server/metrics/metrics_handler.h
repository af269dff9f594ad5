// Prometheus metrics over HTTP.
#pragma once

#include <string>

#include "server/http/message.h"
#include "server/metrics/host_load.h"
#include "server/metrics/monitor.h"
#include "server/repository/repository.h"

namespace sennit::server {

// Answers GET /metrics, and the health checks for probes that cannot pass TLS, on one thread. Each
// scrape reads its sources afresh, so what they forget leaves no series behind.
class MetricsHandler final : public HttpHandler {
 public:
  // The sources must outlive it.
  MetricsHandler(const Repository& repository, const Scheduler& scheduler, Monitor& monitor)
      : repository_(repository), scheduler_(scheduler), monitor_(monitor) {}

  std::optional<HttpResponse> Screen(const HttpRequest& head) const override;
  void Handle(HttpRequest request, Responder respond) override;

 private:
  const Repository& repository_;
  const Scheduler& scheduler_;
  Monitor& monitor_;
  CpuMeter cpu_;
};

}  // namespace sennit::server

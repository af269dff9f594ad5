// grpc.health.v1.Health, for the server as a whole and for its inference service.
//
// gRPC has one of its own, which starts the callback API's threads. They would take turns with ours
// at reading the sockets, and hand each request over with one more wake-up.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "proto/health.grpc.pb.h"

namespace sennit::server {

// NOT_SERVING at first. Thread-safe.
class HealthService final : public grpc::health::v1::Health::Service {
 public:
  using Query = grpc::health::v1::HealthCheckRequest;
  using Report = grpc::health::v1::HealthCheckResponse;

  void SetServing(bool serving);
  // NOT_SERVING for good. Watchers are told so, and then their calls end.
  void Close();

  grpc::Status Check(grpc::ServerContext* context, const Query* query, Report* report) override;
  grpc::Status Watch(grpc::ServerContext* context, const Query* query,
                     grpc::ServerWriter<Report>* writer) override;

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  // Odd while serving. A count lets a watcher tell of every change, however brief.
  uint64_t changes_ = 0;
  bool closed_ = false;
};

}  // namespace sennit::server

// The gRPC port: inference, management, health and reflection.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "server/inference/request_path.h"
#include "server/repository/repository.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace sennit::server {

class CallQueue;
class Control;
class HealthService;

class GrpcEndpoint {
 public:
  // `address` is "host:port". Health is NOT_SERVING until `ReportHealth`. The other arguments
  // must outlive the endpoint.
  static absl::StatusOr<std::unique_ptr<GrpcEndpoint>> Start(const std::string& address,
                                                             Repository& repository,
                                                             const Control& control,
                                                             const RequestPath& path,
                                                             const Scheduler& scheduler);
  // Gives replies a few seconds to reach their clients, and then cancels the calls that remain.
  ~GrpcEndpoint();

  int port() const { return port_; }

  void ReportHealth(bool serving);
  // Health is NOT_SERVING for good, and streams end once they have answered what they have read.
  void BeginShutdown();

 private:
  GrpcEndpoint();

  std::stop_source shutdown_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<HealthService> health_;
  std::unique_ptr<CallQueue> calls_;
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
};

}  // namespace sennit::server

// The gRPC port: inference, management, health and reflection.
#pragma once

#include <chrono>
#include <memory>

#include "absl/status/statusor.h"
#include "server/grpc/services.h"
#include "server/options.h"

namespace sennit::server {

class Access;

class GrpcEndpoint {
 public:
  // Health is NOT_SERVING until `ReportHealth`. `access` and the backing must outlive the endpoint.
  static absl::StatusOr<std::unique_ptr<GrpcEndpoint>> Start(const ServerOptions& options,
                                                             const Access& access,
                                                             const ServiceBacking& backing);
  // Gives replies what is left of the grace to reach their clients, and all calls a few seconds
  // more. Then cancels those that remain.
  ~GrpcEndpoint();

  int port() const;

  void ReportHealth(bool serving);
  // Health is NOT_SERVING for good, and streams end once they have answered what they have read.
  void BeginShutdown(std::chrono::milliseconds grace);

 private:
  struct Parts;

  explicit GrpcEndpoint(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace sennit::server

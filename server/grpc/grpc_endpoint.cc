#include "server/grpc/grpc_endpoint.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <limits>
#include <utility>

#include "graph/core/status.h"
#include "proto/health.pb.h"
#include "server/grpc/services.h"
#include "server/log.h"

namespace sennit::server {
namespace {

constexpr std::chrono::seconds kDeliveryGrace{5};

}  // namespace

GrpcEndpoint::GrpcEndpoint() = default;

GrpcEndpoint::~GrpcEndpoint() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now() + kDeliveryGrace);
}

absl::StatusOr<std::unique_ptr<GrpcEndpoint>> GrpcEndpoint::Start(const std::string& address,
                                                                  Repository& repository,
                                                                  const RequestPath& path,
                                                                  const Scheduler& scheduler) {
  std::unique_ptr<GrpcEndpoint> endpoint(new GrpcEndpoint());
  endpoint->services_.push_back(
      MakeInferenceService(repository, path, endpoint->shutdown_.get_token()));
  endpoint->services_.push_back(MakeManagementService(repository, scheduler));

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  // Links in the health service's descriptors, which reflection needs and gRPC does not carry.
  grpc::health::v1::HealthCheckRequest::descriptor();

  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &endpoint->port_);
  // By default a second server would share the port, and get half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(std::numeric_limits<int32_t>::max());
  for (const auto& service : endpoint->services_) builder.RegisterService(service.get());
  // gRPC's own account of a taken port is a screenful that buries ours.
  gpr_set_log_function([](gpr_log_func_args* /*line*/) {});
  endpoint->server_ = builder.BuildAndStart();
  gpr_set_log_function(
      [](gpr_log_func_args* line) { LogWarning(std::string("gRPC: ") + line->message); });
  if (!endpoint->server_) {
    return Error(
        absl::StatusCode::kFailedPrecondition,
        "cannot listen for gRPC on %s; choose a free --grpc-port, and a --host of this machine",
        address);
  }
  endpoint->server_->GetHealthCheckService()->SetServingStatus("inference.GRPCInferenceService",
                                                               false);
  endpoint->server_->GetHealthCheckService()->SetServingStatus(false);
  return endpoint;
}

void GrpcEndpoint::ReportHealth(bool serving) {
  // Watchers hear of every call, even one that changes nothing.
  if (std::exchange(serving_, serving) == serving) return;
  server_->GetHealthCheckService()->SetServingStatus(serving);
}

void GrpcEndpoint::BeginShutdown() {
  server_->GetHealthCheckService()->Shutdown();
  shutdown_.request_stop();
}

}  // namespace sennit::server

#include "server/grpc/grpc_endpoint.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <limits>

#include "graph/core/status.h"
#include "scheduler/cores.h"
#include "server/grpc/health_service.h"
#include "server/grpc/services.h"
#include "server/library_log.h"

namespace sennit::server {
namespace {

constexpr std::chrono::seconds kDeliveryGrace{5};

// At least two, so that parsing one large request holds up no other.
int CallThreads() { return std::clamp(AvailableCores() / 2, 2, 16); }

}  // namespace

GrpcEndpoint::GrpcEndpoint() : health_(std::make_unique<HealthService>()) {}

GrpcEndpoint::~GrpcEndpoint() {
  if (!server_) return;
  server_->Shutdown(std::chrono::system_clock::now() + kDeliveryGrace);
  calls_->Stop();
}

absl::StatusOr<std::unique_ptr<GrpcEndpoint>> GrpcEndpoint::Start(const std::string& address,
                                                                  Repository& repository,
                                                                  const Control& control,
                                                                  const RequestPath& path,
                                                                  const Scheduler& scheduler) {
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  std::unique_ptr<GrpcEndpoint> endpoint(new GrpcEndpoint());
  endpoint->calls_ = std::make_unique<CallQueue>(builder.AddCompletionQueue());
  endpoint->services_.push_back(
      MakeInferenceService(control, path, endpoint->shutdown_.get_token(), *endpoint->calls_));
  endpoint->services_.push_back(MakeManagementService(repository, scheduler));

  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &endpoint->port_);
  // By default a second server would share the port, and get half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(std::numeric_limits<int32_t>::max());
  for (const auto& service : endpoint->services_) builder.RegisterService(service.get());
  builder.RegisterService(endpoint->health_.get());
  // gRPC's own account of a taken port is a screenful that buries ours.
  gpr_set_log_function([](gpr_log_func_args* /*line*/) {});
  endpoint->server_ = builder.BuildAndStart();
  if (!endpoint->server_) endpoint->calls_.reset();
  ForwardLibraryLogs();
  if (!endpoint->server_) {
    return Error(
        absl::StatusCode::kFailedPrecondition,
        "cannot listen for gRPC on %s; choose a free --grpc-port, and a --host of this machine",
        address);
  }
  endpoint->calls_->Start(CallThreads());
  return endpoint;
}

void GrpcEndpoint::ReportHealth(bool serving) { health_->SetServing(serving); }

void GrpcEndpoint::BeginShutdown() {
  health_->Close();
  shutdown_.request_stop();
}

}  // namespace sennit::server

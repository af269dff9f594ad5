#include "server/grpc/grpc_endpoint.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <limits>

#include "graph/core/status.h"
#include "scheduler/cores.h"
#include "scheduler/transport/tls_credentials.h"
#include "server/grpc/connections.h"
#include "server/grpc/health_service.h"
#include "server/grpc/methods.h"

namespace sennit::server {
namespace {

// Not the whole grace, since gRPC also spends it waiting for idle clients to hang up.
constexpr std::chrono::seconds kLastGrace{5};
// Clients hold further calls back until one ends.
constexpr int kMostCallsPerConnection = 4096;

// At least two, so that parsing one large request holds up no other.
int ReactionThreads() { return std::clamp(AvailableCores() / 2, 2, 16); }

void ApplyLimits(const Limits& limits, grpc::ServerBuilder& builder) {
  // `ParseMessage` does both, and names the flags.
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  // gRPC shows a message's size to nobody, its own check included, until all of it has come. This
  // bounds what it holds of all unfinished messages: beyond it, gRPC cancels calls.
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(limits.held_bytes()));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostCallsPerConnection);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                             static_cast<int>(std::min<int64_t>(limits.client_timeout.count(),
                                                                std::numeric_limits<int>::max())));
  // By default a client that pings more often than every five minutes is disconnected.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

}  // namespace

// Each part may use those above it.
struct GrpcEndpoint::Parts {
  explicit Parts(const Access& access) : methods(access) {}

  std::stop_source shutdown;
  std::chrono::steady_clock::time_point end_of_grace;
  HealthService health;
  Methods methods;
  std::unique_ptr<Connections> connections;
  std::unique_ptr<CallQueue> calls;
  std::unique_ptr<grpc::Server> server;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
};

absl::StatusOr<std::unique_ptr<GrpcEndpoint>> GrpcEndpoint::Start(const ServerOptions& options,
                                                                  const Access& access,
                                                                  const ServiceBacking& backing) {
  SENNIT_ASSIGN_OR_RETURN(const auto credentials, ServerCredentialsFrom(options.access.tls));
  auto parts = std::make_unique<Parts>(access);
  SENNIT_ASSIGN_OR_RETURN(parts->connections, Connections::Listen(options.grpc, options.limits));
  Methods& methods = parts->methods;
  AddInferenceService(methods, backing, parts->shutdown.get_token());
  AddManagementService(methods, backing);
  AddReflectionService(methods);
  parts->health.AddTo(methods);

  grpc::ServerBuilder builder;
  ApplyLimits(options.limits, builder);
  parts->calls = std::make_unique<CallQueue>(builder, *parts->connections, options.limits);
  parts->acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials);
  parts->server = builder.BuildAndStart();
  if (!parts->server) return absl::InternalError("gRPC cannot start");
  parts->calls->Start(ReactionThreads(),
                      [&methods](const std::shared_ptr<Call>& call) { methods.Dispatch(call); });
  parts->connections->StartAccepting([acceptor = parts->acceptor.get()](int socket) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.fd = socket;
    acceptor->HandleNewConnection(&connection);
  });
  return std::unique_ptr<GrpcEndpoint>(new GrpcEndpoint(std::move(parts)));
}

GrpcEndpoint::GrpcEndpoint(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

GrpcEndpoint::~GrpcEndpoint() {
  parts_->connections->StopAccepting();
  parts_->calls->AwaitDelivery(parts_->end_of_grace);
  parts_->server->Shutdown(std::chrono::system_clock::now() + kLastGrace);
  parts_->calls->Stop();
}

int GrpcEndpoint::port() const { return parts_->connections->port(); }

void GrpcEndpoint::ReportHealth(bool serving) { parts_->health.SetServing(serving); }

void GrpcEndpoint::BeginShutdown(std::chrono::milliseconds grace) {
  parts_->end_of_grace = std::chrono::steady_clock::now() + grace;
  parts_->health.Close();
  parts_->shutdown.request_stop();
}

}  // namespace sennit::server

#include "client/connection.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/support/client_interceptor.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/address.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

// For the calls that only ask whether the server is there.
constexpr Client::Seconds kDefaultPatience{10};

// gRPC's call credentials would do, but they are dropped on a connection without TLS.
class TokenSender final : public grpc::experimental::ClientInterceptorFactoryInterface {
 public:
  explicit TokenSender(const std::string& token) : header_("Bearer " + token) {}

  grpc::experimental::Interceptor* CreateClientInterceptor(
      grpc::experimental::ClientRpcInfo* /*call*/) override {
    return new ForOneCall(header_);
  }

 private:
  class ForOneCall final : public grpc::experimental::Interceptor {
   public:
    explicit ForOneCall(std::string header) : header_(std::move(header)) {}

    void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
      using Point = grpc::experimental::InterceptionHookPoints;
      if (batch->QueryInterceptionHookPoint(Point::PRE_SEND_INITIAL_METADATA)) {
        batch->GetSendInitialMetadata()->emplace("authorization", header_);
      }
      batch->Proceed();
    }

   private:
    const std::string header_;
  };

  const std::string header_;
};

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const Client::ConnectOptions& options) {
  if (!options.tls && options.authority_pem.empty() && options.key_pem.empty()) {
    return grpc::InsecureChannelCredentials();
  }
  return grpc::SslCredentials({.pem_root_certs = options.authority_pem,
                               .pem_private_key = options.key_pem,
                               .pem_cert_chain = options.certificate_pem});
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           const Client::ConnectOptions& options) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // By default gRPC waits up to two minutes before it connects again, and passes that wait on to
  // new channels. Retries would be spent long before.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  std::vector<std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>> interceptors;
  if (!options.token.empty()) interceptors.push_back(std::make_unique<TokenSender>(options.token));
  // Without the scheme, gRPC would take a host called "unix" or "dns" for one.
  return grpc::experimental::CreateCustomChannelWithInterceptors(
      "dns:///" + address, CredentialsFor(options), arguments, std::move(interceptors));
}

absl::Status CheckOptions(const Client::ConnectOptions& options) {
  // gRPC would abort on either of these two.
  if (options.certificate_pem.empty() != options.key_pem.empty()) {
    return Invalid("a TLS certificate and its key must be given together");
  }
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    return Invalid("a token must be one line of ASCII without spaces");
  }
  for (const auto& [field, text] : {std::pair{"authority_pem", &options.authority_pem},
                                    {"certificate_pem", &options.certificate_pem},
                                    {"key_pem", &options.key_pem}}) {
    if (text->empty() || absl::StrContains(*text, "-----BEGIN")) continue;
    return Invalid("%s is not in PEM format; give the file's text, not its path", field);
  }
  const Client::RetryPolicy& retry = options.retry;
  if (retry.attempts >= 1 && retry.first_pause.count() >= 0 && retry.longest_pause.count() >= 0) {
    return absl::OkStatus();
  }
  return Invalid("a retry policy needs at least 1 attempt, and pauses of 0 s or more");
}

}  // namespace

absl::Status Client::Connection::Reach(CallDeadline until) {
  inference::ServerLiveResponse response;
  return CallWithRetries({retry, until}, [&](grpc::ClientContext* context) {
    return inference.ServerLive(context, {}, &response);
  });
}

absl::StatusOr<Client> Client::Connect(const std::string& address) { return Connect(address, {}); }

absl::StatusOr<Client> Client::Connect(const std::string& address, const ConnectOptions& options) {
  SENNIT_RETURN_IF_ERROR(CheckServerAddress(address));
  SENNIT_RETURN_IF_ERROR(CheckOptions(options));
  auto connection = std::make_shared<Connection>(OpenChannel(address, options), options);
  const absl::Status status =
      connection->Reach(CallDeadline(options.deadline.value_or(kDefaultPatience)));
  if (!status.ok()) {
    return Error(absl::StatusCode::kUnavailable, "no server answers at %s (%s)", address,
                 status.message());
  }
  return Client(std::move(connection));
}

absl::StatusOr<bool> Client::IsLive() const {
  grpc::ClientContext context;
  context.set_deadline(CallDeadline(connection_->deadline.value_or(kDefaultPatience)).end());
  inference::ServerLiveResponse response;
  SENNIT_RETURN_IF_ERROR(FromGrpc(connection_->inference.ServerLive(&context, {}, &response)));
  return response.live();
}

absl::StatusOr<bool> Client::IsReady() const {
  grpc::ClientContext context;
  context.set_deadline(CallDeadline(connection_->deadline.value_or(kDefaultPatience)).end());
  inference::ServerReadyResponse response;
  SENNIT_RETURN_IF_ERROR(FromGrpc(connection_->inference.ServerReady(&context, {}, &response)));
  return response.ready();
}

}  // namespace sennit

#include "client/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/support/client_interceptor.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/ascii.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

constexpr std::chrono::seconds kConnectTimeout{10};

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
  std::vector<std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>> interceptors;
  if (!options.token.empty()) interceptors.push_back(std::make_unique<TokenSender>(options.token));
  return grpc::experimental::CreateCustomChannelWithInterceptors(
      address, CredentialsFor(options), arguments, std::move(interceptors));
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const std::string& address) { return Connect(address, {}); }

absl::StatusOr<Client> Client::Connect(const std::string& address, const ConnectOptions& options) {
  if (address.starts_with("http://") || address.starts_with("https://")) {
    return Invalid("'%s' is a URL; give the server's gRPC port as HOST:PORT", address);
  }
  // gRPC would abort on either.
  if (options.certificate_pem.empty() != options.key_pem.empty()) {
    return Invalid("a TLS certificate and its key must be given together");
  }
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    return Invalid("a token must be one line of ASCII without spaces");
  }
  const std::shared_ptr<grpc::Channel> channel = OpenChannel(address, options);
  auto connection = std::make_shared<Connection>();
  connection->inference = inference::GRPCInferenceService::NewStub(channel);
  connection->management = v1::Management::NewStub(channel);

  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kConnectTimeout);
  inference::ServerLiveResponse response;
  const grpc::Status status = connection->inference->ServerLive(&context, {}, &response);
  if (!status.ok()) {
    return Error(absl::StatusCode::kUnavailable, "no server answers at %s (%s)", address,
                 status.error_message());
  }
  return Client(std::move(connection));
}

absl::StatusOr<bool> Client::IsLive() const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kConnectTimeout);
  inference::ServerLiveResponse response;
  SENNIT_RETURN_IF_ERROR(FromGrpc(connection_->inference->ServerLive(&context, {}, &response)));
  return response.live();
}

absl::StatusOr<bool> Client::IsReady() const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kConnectTimeout);
  inference::ServerReadyResponse response;
  SENNIT_RETURN_IF_ERROR(FromGrpc(connection_->inference->ServerReady(&context, {}, &response)));
  return response.ready();
}

}  // namespace sennit

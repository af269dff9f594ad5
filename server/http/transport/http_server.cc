#include "server/http/transport/http_server.h"

#include <algorithm>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "graph/core/status.h"
#include "server/http/transport/connection.h"
#include "server/http/transport/tls_identity.h"

// NOLINTBEGIN(bugprone-unused-return-value): Asio also returns the error that it has stored.
namespace sennit::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

// How many connections past the limit are being told so at once. Later ones wait in the backlog.
constexpr size_t kMaxSurplusConnections = 64;
constexpr std::chrono::milliseconds kAcceptPause{50};

// A name's IPv4 address if it has one, as that is what clients try first.
tcp::endpoint Resolve(asio::io_context& io, const HttpServerOptions& options,
                      boost::system::error_code& error) {
  const std::string host(absl::StripSuffix(absl::StripPrefix(options.host, "["), "]"));
  const auto found =
      tcp::resolver(io).resolve(host, std::to_string(options.port), tcp::resolver::passive, error);
  for (const auto& entry : found) {
    if (entry.endpoint().address().is_v4()) return entry.endpoint();
  }
  return found.empty() ? tcp::endpoint() : found.begin()->endpoint();
}

}  // namespace

// Once the threads run, its members are used only on the acceptor's strand.
class HttpServer::Listener {
 public:
  explicit Listener(std::shared_ptr<PortContext> context)
      : context_(std::move(context)),
        tls_(context_->options.tls),
        acceptor_(asio::make_strand(context_->io)),
        pause_(acceptor_.get_executor()) {}

  ~Listener() {
    asio::post(acceptor_.get_executor(), [this] {
      boost::system::error_code ignored;
      acceptor_.close(ignored);
      pause_.cancel();
      for (const auto& connection : admitted_) connection->Stop();
      for (const auto& connection : surplus_) connection->Stop();
    });
    // They return when no connection has work left.
    threads_.clear();
  }

  absl::Status Listen() {
    SENNIT_RETURN_IF_ERROR(tls_.Refresh());
    const HttpServerOptions& options = context_->options;
    boost::system::error_code error;
    const tcp::endpoint address = Resolve(context_->io, options, error);
    if (!error) acceptor_.open(address.protocol(), error);
    if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error && address.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false), error);
    if (!error) acceptor_.bind(address, error);
    if (!error) acceptor_.listen(tcp::acceptor::max_listen_connections, error);
    if (!error) port_ = acceptor_.local_endpoint(error).port();
    if (error) {
      return Error(
          absl::StatusCode::kFailedPrecondition,
          "cannot listen on port %d of %s (%s); choose a free %s, and a --host of this machine",
          options.port, options.host, error.message(), options.port_flag);
    }
    Accept();
    for (unsigned i = 0; i < options.threads; ++i) {
      threads_.emplace_back([this] { context_->io.run(); });
    }
    return absl::OkStatus();
  }

  int port() const { return port_; }

 private:
  using Connections = std::set<std::shared_ptr<Connection>>;

  void Accept() {
    if (!acceptor_.is_open()) return;
    if (surplus_.size() >= kMaxSurplusConnections) {
      AcceptLater();
      return;
    }
    acceptor_.async_accept(asio::any_io_executor(asio::make_strand(context_->io)),
                           [this](const boost::system::error_code& error, tcp::socket socket) {
                             if (!acceptor_.is_open()) return;
                             if (!error) Admit(std::move(socket));
                             // An error such as running out of descriptors lasts a while.
                             error ? AcceptLater() : Accept();
                           });
  }

  void AcceptLater() {
    pause_.expires_after(kAcceptPause);
    pause_.async_wait([this](const boost::system::error_code&) { Accept(); });
  }

  void Admit(tcp::socket socket) {
    const bool surplus = admitted_.size() >= context_->options.max_connections;
    Connections& group = surplus ? surplus_ : admitted_;
    const auto entry =
        group.insert(std::make_shared<Connection>(context_, std::move(socket), surplus)).first;
    tls_.Refresh().IgnoreError();
    (*entry)->Start(tls_.context(), [this, &group, entry] {
      asio::post(acceptor_.get_executor(), [&group, entry] { group.erase(entry); });
    });
  }

  const std::shared_ptr<PortContext> context_;
  TlsIdentity tls_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  int port_ = 0;
  Connections admitted_;
  Connections surplus_;
  std::vector<std::jthread> threads_;
};

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(HttpServerOptions options,
                                                              HttpHandler& handler) {
  const auto context = std::shared_ptr<PortContext>(new PortContext{std::move(options), handler});
  auto listener = std::make_unique<Listener>(context);
  SENNIT_RETURN_IF_ERROR(listener->Listen());
  return std::unique_ptr<HttpServer>(new HttpServer(std::move(listener)));
}

HttpServer::HttpServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return listener_->port(); }

}  // namespace sennit::server
// NOLINTEND(bugprone-unused-return-value)

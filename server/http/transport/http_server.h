// HTTP/1.1 on one port. Boost is slow to compile, so only this folder knows of it.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "scheduler/transport/tls.h"
#include "server/http/message.h"

namespace sennit::server {

struct HttpServerOptions {
  // A name, or an IPv4 or IPv6 address.
  std::string host = "127.0.0.1";
  // 0 picks a free one.
  int port = 0;
  // To name in the error if the port cannot be opened.
  std::string port_flag;
  // With an authority, every client must present a certificate that it signed. New connections
  // use renewed files.
  TlsFiles tls;
  size_t max_body_bytes = 0;
  // Of the bodies of all requests that are not yet answered.
  size_t max_held_bytes = 0;
  size_t max_connections = 64;
  // How long a connection may be idle, and how long a client has for each 64 KiB that it sends or
  // reads.
  std::chrono::milliseconds client_timeout = std::chrono::seconds(60);
  // How long clients have to read their last responses once the server stops.
  std::chrono::milliseconds shutdown_grace = std::chrono::seconds(1);
  unsigned threads = 1;
};

class HttpServer {
 public:
  // `handler` must outlive the server.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(HttpServerOptions options,
                                                           HttpHandler& handler);
  // Closes the port, and returns once every request that reached the handler is answered.
  ~HttpServer();

  int port() const;

 private:
  class Listener;

  explicit HttpServer(std::unique_ptr<Listener> listener);

  std::unique_ptr<Listener> listener_;
};

}  // namespace sennit::server

// The whole front end: workers, the model repository and the ports.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace sennit::server {

class Server {
 public:
  // Returns once the local workers run and the ports are open. Models load in the background, and
  // the server is ready when each has been tried.
  static absl::StatusOr<std::unique_ptr<Server>> Start(ServerOptions options);
  // Refuses new requests, and answers those it accepted.
  ~Server();

  int grpc_port() const;

 private:
  struct Parts;

  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace sennit::server

// The whole front end: workers, the model repository and the ports.
#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace sennit::server {

class Server {
 public:
  // Told why the server should be stopped, on one of its threads. See `exit_on_error`.
  using GiveUp = std::function<void(const absl::Status&)>;

  // Returns once the local workers run and the ports are open. Models load in the background, and
  // the server is ready when each has been tried.
  static absl::StatusOr<std::unique_ptr<Server>> Start(ServerOptions options, GiveUp give_up = {});
  // Refuses new requests, and answers those it accepted.
  ~Server();

  // 0 if that port is closed.
  int grpc_port() const;

 private:
  struct Parts;

  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace sennit::server

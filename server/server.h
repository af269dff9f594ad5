// The whole front end: workers, the model repository and the ports.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "scheduler/options.h"

namespace sennit::server {

struct ServerOptions {
  std::filesystem::path model_repository;
  std::string host = "127.0.0.1";
  // 0 picks a free port, and the log says which.
  int grpc_port = 8001;
  int metrics_port = 8002;
  SchedulerOptions scheduler;
  // For every model.
  ModelOptions models;
};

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

// The settings of a server. docs/cli.md gives the flag of each.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "graph/core/tensor.h"
#include "scheduler/options.h"

namespace sennit::server {

struct Endpoint {
  bool enabled = true;
  std::string host = "127.0.0.1";
  // 0 picks a free port, and the log says which.
  int port = 0;
};

enum class ModelControl : uint8_t {
  // Every model loads at the start, and clients may load, unload and upload.
  kAuto,
  // Every model loads at the start, and nothing changes afterwards.
  kNone,
  // What serves follows the folders, and clients may change nothing.
  kPoll,
  // As `kAuto`, but only `load_models` load at the start.
  kExplicit,
};

struct RepositoryOptions {
  // At least one.
  std::vector<std::filesystem::path> folders;
  ModelControl control = ModelControl::kAuto;
  // "*" stands for all of them.
  std::vector<std::string> load_models;
  std::chrono::milliseconds poll_interval = std::chrono::seconds(15);
  // The server is ready only while every model that should serve does.
  bool strict_readiness = false;
  // The server stops if a model fails to load at the start.
  bool exit_on_error = false;
  // It stands for files that the command named. They must load, and uploads would be lost.
  bool temporary = false;
};

struct AccessOptions {
  // For gRPC and REST. With an authority, clients must show a certificate that it signed.
  TlsFiles tls;
  bool http_tls = true;
  // Empty: inference needs no token.
  std::filesystem::path token_file;
  std::filesystem::path admin_token_file;
  // Admin calls need no token, even beyond loopback.
  bool open_admin = false;
};

// The most that a client may ask of the front end. `ModelLimits` has the rest.
struct Limits {
  // What one port holds of all its clients' messages together.
  size_t held_bytes() const { return (size_t{1} << 30) + (4 * message_bytes); }

  // --max-message-size. Protocol Buffers allow no more than the default.
  size_t message_bytes = (size_t{2} << 30) - 1;
  // --max-inflated-size: a compressed message, once inflated.
  size_t inflated_bytes = size_t{256} << 20;
  // --max-rank and --max-elements: of each input.
  size_t rank = kMaxRank;
  int64_t elements = int64_t{1} << 31;
  // --max-connections: to each port.
  int connections = 4096;
  // --client-timeout: the longest that a client may stall.
  std::chrono::milliseconds client_timeout = std::chrono::seconds(60);
};

struct LogOptions {
  bool json = false;
  // A line for every request.
  bool verbose = false;
};

struct ServerOptions {
  RepositoryOptions repository;
  Endpoint grpc{.port = 8001};
  Endpoint http{.port = 8000};
  Endpoint metrics{.port = 8002};
  AccessOptions access;
  Limits limits;
  bool allow_shared_memory = false;
  // Shared by the models whose configs ask for a cache.
  size_t response_cache_bytes = size_t{256} << 20;
  LogOptions log;
  // How long accepted requests get to finish when the server stops.
  std::chrono::milliseconds shutdown_grace = std::chrono::seconds(30);
  SchedulerOptions scheduler;
  // For every model.
  ModelOptions models;
};

}  // namespace sennit::server

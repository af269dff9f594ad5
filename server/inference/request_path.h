// An inference request from its decoding to its encoding, whatever protocol carried it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "server/repository/repository.h"

namespace sennit::server {

// As the client sent it, unchecked. It points into the protocol's own message.
struct Request {
  struct Input {
    std::string_view name;
    DataType type = DataType::kUndefined;
    Shape shape;
    // The raw form, at any alignment.
    std::span<const std::byte> bytes;
  };

  struct Output {
    std::string_view name;
    // Asks for this many of the highest classes in place of the scores.
    std::optional<int64_t> classification;
  };

  // For the log. It may be empty.
  std::string_view id;
  std::string_view model;
  std::string_view version;
  std::vector<Input> inputs;
  // Empty for all of them.
  std::vector<Output> outputs;
  // As in `InferRequest`.
  uint64_t priority = 0;
  std::chrono::microseconds queue_timeout{};
  std::stop_token cancel;
  std::optional<std::chrono::steady_clock::time_point> needed_by;
};

struct Reply {
  std::string model;
  int64_t version = 0;
  // In the order they were asked for.
  std::vector<NamedTensor> outputs;
};

// Called exactly once, inside `Infer` or where an `InferCallback` is. It must not block.
using ReplyCallback = std::function<void(absl::StatusOr<Reply> reply)>;

// Thread-safe.
class RequestPath {
 public:
  RequestPath(const Repository& repository, Scheduler& scheduler)
      : repository_(repository), scheduler_(scheduler) {}

  // Checks the request, copies its inputs into the workers' shared memory and submits it, with no
  // waiting. The request is not read once `done` is called or `Infer` returns.
  void Infer(const Request& request, ReplyCallback done) const;
  // Counts a request that its protocol could not decode, and returns the error to answer it with.
  // Only its id, model and version are read.
  absl::Status Refuse(const Request& request, const absl::Status& error) const;

 private:
  const Repository& repository_;
  Scheduler& scheduler_;
};

}  // namespace sennit::server

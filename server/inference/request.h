// An inference request and its reply, whatever protocol carries them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "graph/core/tensor.h"

namespace sennit::server {

// A part of a region that a client has registered.
struct SharedMemoryRef {
  std::string_view region;
  uint64_t offset = 0;
  uint64_t byte_size = 0;
};

// As the client sent it, unchecked. It points into the protocol's own message.
struct Request {
  struct Input {
    std::string_view name;
    DataType type = DataType::kUndefined;
    Shape shape;
    // The raw form, at any alignment.
    std::span<const std::byte> bytes;
    // In place of `bytes`.
    std::optional<SharedMemoryRef> shared_memory;
  };

  struct Output {
    std::string_view name;
    // Asks for this many of the highest classes in place of the scores.
    std::optional<int64_t> classification;
    // The elements go there, and not into the reply.
    std::optional<SharedMemoryRef> shared_memory;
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
  struct Output {
    std::string name;
    Tensor tensor;
    // The client has the elements already.
    bool in_shared_memory = false;
  };

  std::string model;
  int64_t version = 0;
  // In the order they were asked for.
  std::vector<Output> outputs;
};

}  // namespace sennit::server

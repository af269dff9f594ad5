// A model's inputs and outputs as its config presents them to clients.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/core/signature.h"
#include "proto/model_config.pb.h"
#include "server/config/reshape.h"

namespace sennit::server {

// Reported as the `max_batch_size` of a model that takes any. Clients read 0 as no batch axis.
inline constexpr int kNominalMaxBatchSize = 1024;

// If not, clients see the model's own signature.
bool DescribesTensors(const inference::ModelConfig& config);

struct Interface {
  // Ties a tensor of `signature` to the model's.
  struct Link {
    size_t model_index = 0;
    // In the direction that the tensor travels.
    std::optional<Reshape> reshape;
  };

  // Checks a config that passed `CheckSupported` against the model, and fills in what it leaves
  // out. An error names the tensor, both shapes and what to write.
  static absl::StatusOr<Interface> Of(const inference::ModelConfig& config, const Signature& model);

  // Checks a request's inputs, and gives them the model's order and shapes.
  absl::StatusOr<std::vector<Tensor>> ToModel(const std::vector<Tensor>& tensors) const;
  // Picks and reshapes the outputs that clients see.
  absl::StatusOr<std::vector<Tensor>> FromModel(const std::vector<Tensor>& tensors) const;

  // Its inputs and outputs, `signature`'s and the links are in the same order.
  inference::ModelConfig config;
  Signature signature;
  std::vector<Link> inputs;
  std::vector<Link> outputs;
  // Every input and output starts with the batch axis.
  bool batched = false;
  // The largest batch in one request. 0: no limit.
  int64_t max_rows = 0;
  std::vector<std::string> warnings;
};

}  // namespace sennit::server

// One `input` or `output` of a config, held against the model's tensor of that name.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "graph/core/signature.h"
#include "proto/model_config.pb.h"
#include "server/config/reshape.h"

namespace sennit::server {

// What a config says of a tensor. Both shapes leave out the batch axis.
struct WrittenTensor {
  inference::DataType type = inference::TYPE_INVALID;
  // Empty if it is not written.
  Shape dims;
  std::optional<Shape> reshape;
};

struct TensorMatch {
  // With nothing left out.
  WrittenTensor completed;
  // What clients see.
  TensorSpec spec;
  // From the clients' shape to the model's.
  std::optional<Reshape> reshape;
};

struct BatchAxis {
  bool present = false;
  // The config's `max_batch_size`, which is 0 where the axis was found in the model.
  int64_t max_rows = 0;
};

absl::StatusOr<TensorMatch> MatchTensor(WrittenTensor written, const TensorSpec& model,
                                        const BatchAxis& batch,
                                        std::span<const std::string> symbols);

}  // namespace sennit::server

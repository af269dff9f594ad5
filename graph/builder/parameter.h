// What layers with weights share. Internal to the builder.
#pragma once

#include <string_view>

#include "graph/builder/stream.h"
#include "graph/builder/weights.h"

namespace sennit::builder {

// What a layer needs of one of its parameters.
struct Parameter {
  std::string_view role;
  Shape shape;
  // Random values lie in `centre` plus or minus `spread`.
  float centre = 0;
  float spread = 0.1F;
  // Absent weights are all `centre` instead of an error.
  bool optional = false;
};

// He's range, which keeps the size of activations steady through a deep ReLU network.
float SpreadOfWeights(int64_t fan_in);

absl::Status CheckPositiveOption(std::string_view option, int64_t value);
// Fails unless `image` is [batch, channels, height, width].
absl::StatusOr<int64_t> ImageChannels(const Stream& stream, ValueId image);

absl::StatusOr<ValueId> AddParameter(Stream& stream, const Weights& weights,
                                     const Parameter& parameter);

}  // namespace sennit::builder

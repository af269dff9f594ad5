// Turns `Weights` into a constant of the graph. Internal to the builder.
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

absl::StatusOr<ValueId> AddParameter(Stream& stream, const Weights& weights,
                                     const Parameter& parameter);

}  // namespace sennit::builder

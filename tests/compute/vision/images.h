// Seeded operands for the vision operators.
#pragma once

#include <string>

#include "tests/compute/cpu/harness.h"

namespace sennit::cpu {

// Of any integer type, over all its range.
inline Tensor Noise(Trial& trial, const Shape& shape, DataType type = DataType::kUint8) {
  Tensor tensor = Tensor::Allocate(type, shape).value();
  for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(trial.Between(0, 255));
  return tensor;
}

// Often smaller than a window, or else wide enough for several vectors and a part of one.
inline Shape AnyImageShape(Trial& trial, int64_t channels = 0) {
  return {trial.Between(1, 2), trial.Between(1, trial.OneOf({3, 12})),
          trial.Between(1, trial.OneOf({4, 150})), channels != 0 ? channels : trial.Between(1, 4)};
}

inline Attributes AnyBorder(Trial& trial) {
  const std::string mode = trial.OneOf({"replicate", "constant", "reflect"});
  if (mode != "constant") return {{"border", mode}};
  return {{"border", mode}, {"border_value", trial.Between(0, 255)}};
}

}  // namespace sennit::cpu

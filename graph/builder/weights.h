// Where a layer's parameters come from.
#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>
#include <variant>

#include "graph/core/tensor.h"

namespace sennit::builder {

// A .npy file of floats, read when the network is built.
struct Npy {
  explicit Npy(std::filesystem::path file) : path(std::move(file)) {}
  std::filesystem::path path;
};

// Uniform values in a range that suits the parameter. A seed gives the same values on every
// platform.
struct Random {
  explicit Random(uint64_t value) : seed(value) {}
  uint64_t seed;
};

// Absent by default. A file or tensor must have exactly the shape that its layer states; its
// elements are converted to FP32.
using Weights = std::variant<std::monostate, Npy, Random, Tensor>;

}  // namespace sennit::builder

// A model's inputs and outputs, and the check of a request against them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/core/dim.h"
#include "graph/core/tensor.h"

namespace sennit {

struct Graph;

struct TensorSpec {
  std::string name;
  DataType type = DataType::kUndefined;
  // Empty if the rank is unknown.
  std::optional<Dims> dims;
};

struct Signature {
  static Signature Of(const Graph& graph);

  // Puts a request's tensors in the model's order. Fails on an unknown, repeated or missing name,
  // and as `CheckInputs` does.
  absl::StatusOr<std::vector<Tensor>> OrderInputs(std::vector<NamedTensor> tensors) const;
  // Fails on a wrong count, type, rank or extent, and when a symbol is given two different sizes.
  // The message names the input, what was expected and what came.
  absl::Status CheckInputs(std::span<const Tensor> tensors) const;

  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<std::string> symbols;
};

}  // namespace sennit

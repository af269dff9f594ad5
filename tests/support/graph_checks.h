// Making inputs for graphs, running them and checking the results.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "compute/executor/executable.h"
#include "compute/reference/reference_backend.h"

namespace sennit {

// Uniform in [low, high), and the same on every platform.
inline Tensor SeededTensor(const Shape& shape, uint64_t seed, float low = -1, float high = 1) {
  Floats elements(ElementCount(shape));
  uint64_t state = (seed + 1) * 0x9E3779B97F4A7C15U;
  for (float& element : elements) {
    state = (state * 6364136223846793005U) + 1442695040888963407U;
    element = low + ((high - low) * std::ldexp(static_cast<float>(state >> 40U), -24));
  }
  return Tensor::Of(shape, elements);
}

inline absl::StatusOr<std::vector<Tensor>> RunOnBackend(
    const Graph& graph, const std::vector<Tensor>& inputs,
    std::shared_ptr<Backend> backend = std::make_shared<reference::ReferenceBackend>()) {
  SENNIT_ASSIGN_OR_RETURN(const auto executable, Executable::Create(graph, std::move(backend)));
  return executable->Run(inputs);
}

inline Strings OpTypesOf(const Graph& graph) {
  Strings types;
  for (const Node& node : graph.nodes) types.emplace_back(node.op_type());
  return types;
}

// Equal type and shape, and each element within `tolerance`, which is relative above 1.
inline testing::AssertionResult TensorsClose(const Tensor& actual, const Tensor& expected,
                                             double tolerance = 1e-5) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "expected " << ToString(expected.type()) << ToString(expected.shape()) << ", got "
           << ToString(actual.type()) << ToString(actual.shape());
  }
  const std::vector<double> got = ToVector<double>(actual);
  const std::vector<double> want = ToVector<double>(expected);
  for (size_t i = 0; i < want.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    if (std::isfinite(want[i]) &&
        std::abs(got[i] - want[i]) <= tolerance * std::max(1.0, std::abs(want[i]))) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i << ": expected " << want[i] << ", got " << got[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace sennit

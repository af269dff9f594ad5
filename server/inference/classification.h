// Turning scores into ranked classes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/core/signature.h"

namespace sennit::server {

struct RankedClass {
  double score = 0;
  size_t index = 0;
  // Empty if there is none.
  std::string_view label;
};

// Splits `scores` into `rows` equal parts and gives the `count` highest of each, or all if there
// are fewer. Ties go to the lower index, and NaN comes last. `count` is positive.
absl::StatusOr<std::vector<std::vector<RankedClass>>> TopClasses(
    const Tensor& scores, int64_t rows, int64_t count, std::span<const std::string> labels);

// A warning, if every output has a known shape and none has an axis with an entry for each label.
std::optional<std::string> DoubtAboutLabels(size_t labels, std::span<const TensorSpec> outputs);

// The protocol's `classification` output: BYTES elements "score:index[:label]", of shape
// [batch, count] if `batched`, and else [count] over the whole tensor.
absl::StatusOr<Tensor> Classify(const Tensor& scores, bool batched, int64_t count,
                                std::span<const std::string> labels);

}  // namespace sennit::server

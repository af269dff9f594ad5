// Attention whose queries, keys and values lie side by side in one tensor.
#pragma once

#include <array>
#include <memory>

#include "graph/core/graph.h"

namespace sennit::opencl::attention {

inline constexpr std::string_view kPackedAttention = "lowered.PackedAttention";

// Has the inputs of `attention`, but the first three are the same [batch, length, width] tensor.
struct PackedAttention final : Operator {
  // A range along the last axis.
  struct Columns {
    int64_t first = 0;
    int64_t count = 0;
  };

  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  // An `ops::Attention`.
  std::shared_ptr<const Operator> attention;
  // Of Q, K and V.
  std::array<Columns, 3> columns;
};

// Lets attention read the slices of a joint projection where they lie. Three separate projections
// of one input become a joint one, which is a single launch and fills a device better.
absl::Status PackAttentionOperands(Graph& graph);

}  // namespace sennit::opencl::attention

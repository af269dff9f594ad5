// A depthwise convolution fused with the 1x1 convolutions around it.
#pragma once

#include <memory>

#include "graph/core/graph.h"
#include "graph/ops/convolution.h"

namespace sennit::cpu {

// project(depthwise(expand(x))) on channels-last images. One of the outer stages may be missing.
// Weights are constants, and only the projection has a residual.
struct SeparableBlock final : Operator {
  enum Input : uint8_t {
    kInput,
    kExpandWeights,
    kExpandBias,
    kDepthwiseWeights,
    kDepthwiseBias,
    kProjectWeights,
    kProjectBias,
    kResidual,
    kInputCount,
  };

  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  // The `ChannelsLast` convolutions, or null.
  std::shared_ptr<const Operator> expand;
  std::shared_ptr<const Operator> depthwise;
  std::shared_ptr<const Operator> project;
};

// Forms blocks in a graph that is already channels-last.
absl::Status FuseSeparableBlocks(Graph& graph);

}  // namespace sennit::cpu

// Element-wise nodes that one generated kernel computes, with the values between them in registers.
#pragma once

#include <map>
#include <vector>

#include "graph/core/graph.h"

namespace sennit::opencl {

struct Chain final : Operator {
  // Whether `node` may be a step.
  static bool Accepts(const Graph& graph, const Node& node);
  // For a node that is a chain, or that may be a step.
  static Chain Of(const Graph& graph, const Node& node);

  // Runs the steps' own shape rules. The result describes the inputs too.
  absl::StatusOr<std::map<ValueId, TensorInfo>> Infer(
      std::span<const TensorInfo* const> input_infos) const;

  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t /*output*/, const ShapeContext& /*context*/) const override {
    return type;
  }
  double Flops(const ShapeContext& context) const override;

  // Here a `ValueId` is only a label, of one of `inputs` or of an earlier step's output.
  std::vector<Node> steps;
  // One for each input of the node.
  std::vector<ValueId> inputs;
  // Of the last step's output, which is the node's.
  DataType type = DataType::kUndefined;
};

// Joins each element-wise node with those before it that nothing else reads. It hides them from
// other passes, so it comes last.
absl::Status FuseChains(Graph& graph);

}  // namespace sennit::opencl

// Element-wise nodes as steps that run one after another on a block of elements, which so stays in
// the nearest cache.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/microkernels.h"
#include "graph/core/graph.h"

namespace sennit::cpu {

struct ChainStep {
  // In place of an input: the result of the step before.
  static constexpr size_t kPrevious = SIZE_MAX;

  std::function<void(ElementRun run)> loop;
  // Inputs of the node.
  std::vector<size_t> operands;
};

// The output has the shape that all the inputs broadcast to.
struct Chain final : Operator {
  // Empty if the node is not element-wise, or a microkernel is missing.
  static std::optional<Chain> Of(const Graph& graph, const Node& node, const Microkernels& isa);

  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t /*output*/, const ShapeContext& /*context*/) const override {
    return type;
  }
  double Flops(const ShapeContext& context) const override;

  std::vector<ChainStep> steps;
  DataType type = DataType::kUndefined;
};

}  // namespace sennit::cpu

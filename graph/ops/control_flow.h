// Operators that run subgraphs. The attribute "captures" counts the values that the subgraphs read
// from around them, which are the last inputs of the node and of each subgraph.
#pragma once

#include "graph/core/graph.h"

namespace sennit::ops {

// What holds for a tensor that may have either shape. No dimensions means an unknown rank.
std::optional<Dims> CommonDims(const std::optional<Dims>& a, const std::optional<Dims>& b);

// Input 0 is the condition.
struct If final : Operator {
  // Exporters guard code by tests of shapes, so a branch may be impossible for the shapes that a
  // model has. It is then stated as the error that taking it gives, in place of its graph.
  struct Branch {
    static std::string ErrorAttribute(std::string_view name) {
      return std::string(name) + "_error";
    }

    std::string_view name;
    Subgraph graph;
    std::string error;
  };

  explicit If(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;
  // For a condition of one element.
  const Branch& Taken(const Tensor& condition) const;

  // At least one has a graph.
  Branch then_branch;
  Branch else_branch;
};

// Loop and Scan: a body that passes states from one iteration to the next, and whose other results
// are stacked.
struct Iteration : Operator {
  explicit Iteration(AttributeReader& attributes);
  // The shape of a body output for stacking none of them, given the shapes of the body's inputs.
  // An extent that does not follow from those is 0.
  Shape EmptyResultShape(size_t body_output, std::span<const Shape> body_inputs) const;

  Subgraph body;
  size_t captures;
};

// Inputs are the optional trip count and condition, then the states, whose shapes may change. The
// body maps (iteration, condition, states...) to (condition, states..., results...).
struct Loop final : Iteration {
  enum Input : uint8_t { kTripCount, kCondition, kFirstState };

  explicit Loop(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  size_t states = 0;
};

// Inputs are the states, whose shapes are fixed, then the scanned tensors. The body maps
// (states..., slices...) to (states..., results...).
struct Scan final : Iteration {
  struct Sweep {
    int64_t axis = 0;
    bool reverse = false;
  };

  explicit Scan(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  size_t states = 0;
  std::vector<Sweep> scanned;
  std::vector<Sweep> results;
};

}  // namespace sennit::ops

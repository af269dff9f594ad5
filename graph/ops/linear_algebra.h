// Einstein summation and determinants.
#pragma once

#include <map>

#include "graph/core/operator.h"

namespace sennit::ops {

struct Einsum final : Operator {
  // A label per axis: the equation's letter, or a small number for an axis under an ellipsis.
  using Term = std::string;

  // The equation applied to operands.
  struct Binding {
    std::vector<Term> inputs;
    Term output;
    // An operand may instead have an extent of 1, which broadcasts.
    std::map<char, Dim> extents;
  };

  explicit Einsum(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  absl::StatusOr<Binding> Bind(std::span<const Dims> operands) const;

  // As stated, with '.' for an ellipsis. An implicit output has been spelt out.
  std::vector<Term> input_terms;
  Term output_term;
};

// The determinant of each matrix in [..., M, M].
struct Det final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override;
};

}  // namespace sennit::ops

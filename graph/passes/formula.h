// Reads a run of float arithmetic as a formula, whatever order an exporter wrote it in. Only nodes
// that a fusion may swallow are read through.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "graph/passes/rewriter.h"

namespace sennit::passes {

// The number in a float constant of one element, if broadcasting it adds no axis to `other`.
std::optional<double> ScalarBeside(const Rewriter& rewriter, ValueId value, ValueId other);

// Equal but for the rounding of a constant, by an exporter or to `type`.
bool IsNearly(double stated, double exact, DataType type);

// A polynomial of degree 3 at most.
struct Polynomial {
  using Coefficients = std::array<double, 4>;

  // What `value` is in terms of one earlier value; at worst, in terms of itself.
  static Polynomial Of(const Rewriter& rewriter, ValueId value);

  bool IsNearly(const Coefficients& exact, DataType type) const;

  ValueId variable = kNoValue;
  // From the constant term up.
  Coefficients coefficients{};
};

// A number times values.
struct Factors {
  // Of the output of `node`, or no values unless that is a Mul or a Div by a number.
  static Factors Of(const Rewriter& rewriter, const Node& node);

  double number = 1;
  std::vector<ValueId> values;
};

}  // namespace sennit::passes

#include "graph/passes/formula.h"

#include <algorithm>
#include <cmath>

namespace sennit::passes {
namespace {

// Deeper than any formula that a rule knows.
constexpr int kMaxFormulaDepth = 6;

std::optional<Polynomial> PolynomialProduct(const Polynomial& a, const Polynomial& b) {
  Polynomial product{std::max(a.variable, b.variable)};
  const size_t size = product.coefficients.size();
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = 0; j < size; ++j) {
      const double term = a.coefficients[i] * b.coefficients[j];
      if (term == 0) continue;
      if (i + j >= size) return std::nullopt;
      product.coefficients[i + j] += term;
    }
  }
  return product;
}

// A number is a polynomial with no variable.
std::optional<Polynomial> CombinePolynomials(std::string_view op_type, Polynomial a,
                                             const Polynomial& b) {
  const bool is_number = b.variable == kNoValue;
  if (a.variable != kNoValue && !is_number && a.variable != b.variable) return std::nullopt;
  const double number = b.coefficients[0];
  if (op_type == "Mul") return PolynomialProduct(a, b);
  if (op_type == "Div" && is_number && number != 0) {
    return PolynomialProduct(a, {kNoValue, {1 / number}});
  }
  if (op_type == "Pow" && is_number && (number == 2 || number == 3)) {
    const std::optional<Polynomial> square = PolynomialProduct(a, a);
    return square && number == 3 ? PolynomialProduct(*square, a) : square;
  }
  if (op_type != "Add") return std::nullopt;
  a.variable = std::max(a.variable, b.variable);
  for (size_t i = 0; i < a.coefficients.size(); ++i) a.coefficients[i] += b.coefficients[i];
  return a;
}

Polynomial ReadPolynomial(const Rewriter& rewriter, ValueId value, int depth) {
  const Polynomial itself{value, {0, 1}};
  const Node* node = rewriter.FusableProducer(value);
  if (node == nullptr || node->inputs.size() != 2 || node->input(0) == kNoValue ||
      depth == kMaxFormulaDepth) {
    return itself;
  }
  const auto operand = [&](size_t side) {
    const auto number = ScalarBeside(rewriter, node->inputs[side], node->inputs[1 - side]);
    return number ? Polynomial{kNoValue, {*number}}
                  : ReadPolynomial(rewriter, node->inputs[side], depth + 1);
  };
  const auto combined = CombinePolynomials(node->op_type(), operand(0), operand(1));
  return combined && combined->variable != kNoValue ? *combined : itself;
}

bool CollectFactors(const Rewriter& rewriter, const Node& node, int depth, Factors& factors) {
  const auto collect = [&](ValueId value) {
    const Node* producer = depth < kMaxFormulaDepth ? rewriter.FusableProducer(value) : nullptr;
    if (producer == nullptr || !CollectFactors(rewriter, *producer, depth + 1, factors)) {
      factors.values.push_back(value);
    }
  };
  if (node.op_type() == "Div") {
    const auto divisor = ScalarBeside(rewriter, node.inputs[1], node.inputs[0]);
    if (!divisor || *divisor == 0) return false;
    factors.number /= *divisor;
    collect(node.inputs[0]);
    return true;
  }
  if (node.op_type() != "Mul") return false;
  for (const size_t side : {0, 1}) {
    if (const auto number = ScalarBeside(rewriter, node.inputs[side], node.inputs[1 - side])) {
      factors.number *= *number;
    } else {
      collect(node.inputs[side]);
    }
  }
  return true;
}

}  // namespace

std::optional<double> ScalarBeside(const Rewriter& rewriter, ValueId value, ValueId other) {
  const Tensor& constant = rewriter.constant(value);
  if (!kFloatTypes.contains(constant.type()) || constant.element_count() != 1) return std::nullopt;
  const std::optional<Dims>& dims = rewriter.info(other).dims;
  if (constant.rank() > (dims ? dims->size() : 0)) return std::nullopt;
  return ToVector<double>(constant)[0];
}

bool IsNearly(double stated, double exact, DataType type) {
  // Two roundings of the type. FP32 constants are often typed with five or six digits.
  double tolerance = 2e-5;
  if (type == DataType::kFloat64) tolerance = 1e-14;
  if (type == DataType::kFloat16) tolerance = 1e-3;
  if (type == DataType::kBfloat16) tolerance = 8e-3;
  return std::abs(stated - exact) <= tolerance * std::abs(exact);
}

Polynomial Polynomial::Of(const Rewriter& rewriter, ValueId value) {
  return ReadPolynomial(rewriter, value, 0);
}

bool Polynomial::IsNearly(const Coefficients& exact, DataType type) const {
  return std::ranges::equal(coefficients, exact,
                            [&](double a, double b) { return passes::IsNearly(a, b, type); });
}

Factors Factors::Of(const Rewriter& rewriter, const Node& node) {
  Factors factors;
  CollectFactors(rewriter, node, 0, factors);
  return factors;
}

}  // namespace sennit::passes

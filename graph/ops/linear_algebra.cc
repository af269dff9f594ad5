#include "graph/ops/linear_algebra.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

constexpr char kEllipsis = '.';

absl::Status ParseEinsumTerm(std::string text, Einsum::Term& term) {
  const size_t ellipsis = text.find("...");
  if (ellipsis != std::string::npos) text.erase(ellipsis, 2);
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == ellipsis || absl::ascii_isalpha(text[i])) continue;
    return Invalid("expected each term to be letters and at most one '...'");
  }
  term = std::move(text);
  return absl::OkStatus();
}

absl::Status ParseEquation(std::string text, Einsum& op) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  for (size_t start = 0; start <= left.size();) {
    const size_t end = std::min(left.find(',', start), left.size());
    SENNIT_RETURN_IF_ERROR(
        ParseEinsumTerm(left.substr(start, end - start), op.input_terms.emplace_back()));
    start = end + 1;
  }
  if (arrow == std::string::npos) {
    op.output_term = kEllipsis;
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(left, letter) == 1) op.output_term += letter;
    }
    return absl::OkStatus();
  }
  SENNIT_RETURN_IF_ERROR(ParseEinsumTerm(text.substr(arrow + 2), op.output_term));
  for (const char label : op.output_term) {
    if (label == kEllipsis) continue;
    if (std::ranges::count(op.output_term, label) > 1 || left.find(label) == std::string::npos) {
      return Invalid("expected output label '%c' once, and in an input", label);
    }
  }
  return absl::OkStatus();
}

// Numbers the axes under the ellipsis from the last, so that operands line up as they broadcast.
Einsum::Term SpellOutEllipsis(Einsum::Term term, size_t axes) {
  const size_t at = term.find(kEllipsis);
  if (at == std::string::npos) return term;
  Einsum::Term labels;
  for (size_t i = axes; i > 0; --i) labels += static_cast<char>(i);
  return term.replace(at, 1, labels);
}

absl::Status BindExtents(const Einsum::Term& term, const Dims& dims, std::map<char, Dim>& extents) {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (Conflict(dims[term.find(term[axis])], dims[axis])) {
      return Invalid("expected equal extents along a diagonal, got shape %s", ToString(dims));
    }
    Dim& extent = extents.try_emplace(term[axis], 1).first->second;
    const absl::StatusOr<Dims> joint = Broadcast({extent}, {dims[axis]});
    if (!joint.ok()) {
      return Invalid("expected axis %d of extent %d, got shape %s", axis, extent.number(),
                     ToString(dims));
    }
    extent = joint->front();
  }
  return absl::OkStatus();
}

std::vector<Dims> OperandDims(const ShapeContext& context) {
  std::vector<Dims> operands;
  for (size_t i = 0; i < context.input_count(); ++i) operands.push_back(context.dims(i));
  return operands;
}

}  // namespace

Einsum::Einsum(AttributeReader& attributes) {
  const auto equation = attributes.Require<std::string>("equation");
  attributes.Fail(WithContext(ParseEquation(equation, *this), "equation '" + equation + "'"));
}

absl::StatusOr<Einsum::Binding> Einsum::Bind(std::span<const Dims> operands) const {
  if (operands.size() != input_terms.size()) {
    return Invalid("expected %d inputs to match the equation, got %d", input_terms.size(),
                   operands.size());
  }
  Binding binding;
  size_t most_unnamed = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Term& term = input_terms[i];
    const std::string what = absl::StrFormat("input %d", i);
    const size_t letters = term.size() - std::ranges::count(term, kEllipsis);
    SENNIT_RETURN_IF_ERROR(letters == term.size() ? CheckRank(what, operands[i], letters)
                                                  : CheckMinRank(what, operands[i], letters));
    most_unnamed = std::max(most_unnamed, operands[i].size() - letters);
    binding.inputs.push_back(SpellOutEllipsis(term, operands[i].size() - letters));
    SENNIT_RETURN_IF_ERROR(
        WithContext(BindExtents(binding.inputs[i], operands[i], binding.extents), what));
  }
  binding.output = SpellOutEllipsis(output_term, most_unnamed);
  return binding;
}

absl::Status Einsum::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(const Binding binding, Bind(OperandDims(context)));
  Dims dims;
  for (const char label : binding.output) dims.push_back(binding.extents.at(label));
  context.SetDims(0, std::move(dims));
  return absl::OkStatus();
}

double Einsum::Flops(const ShapeContext& context) const {
  const Binding binding = Bind(OperandDims(context)).value();
  auto flops = static_cast<double>(context.input_count());
  for (const auto& [label, extent] : binding.extents) flops *= static_cast<double>(extent.number());
  return flops;
}

absl::Status Det::InferShapes(ShapeContext& context) const {
  const Dims& dims = context.dims(0);
  if (dims.size() < 2 || Conflict(dims.back(), dims[dims.size() - 2])) {
    return Invalid("expected square matrices, got shape %s", ToString(dims));
  }
  context.SetDims(0, Dims(dims.begin(), dims.end() - 2));
  return absl::OkStatus();
}

void AddLinearAlgebraSchemas(Schemas& schemas) {
  schemas.push_back({.name = "Einsum",
                     .types = kNumberTypes,
                     .inputs = {Variadic(kData)},
                     .create = Create<Einsum>});
  schemas.push_back({.name = "Det", .types = kFloatTypes, .create = Create<Det>});
}

}  // namespace sennit::ops

#include "graph/ops/control_flow.h"

#include <algorithm>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

const TensorInfo& ResultInfo(const Graph& graph, size_t output) {
  return graph.info(graph.outputs[output].value);
}

DataType ResultType(const Graph& graph, size_t output) {
  return output < graph.outputs.size() ? ResultInfo(graph, output).type : DataType::kUndefined;
}

DataType ArgumentType(const Graph& graph, size_t input) {
  return graph.info(graph.inputs[input].value).type;
}

// Checks the node's inputs from `first` on, which are the subgraph's from `first_argument` on.
absl::Status CheckArguments(const ShapeContext& context, size_t first, const Graph& graph,
                            size_t first_argument) {
  const size_t expected = first + graph.inputs.size() - first_argument;
  if (std::max(context.input_count(), first) != expected) {
    return Invalid("expected %d inputs to match the subgraph, got %d", expected,
                   context.input_count());
  }
  for (size_t i = first; i < expected; ++i) {
    if (!context.has(i)) return Invalid("input %d is missing", i);
    const DataType type = ArgumentType(graph, i - first + first_argument);
    if (context.type(i) != type) {
      return Invalid("input %d must be of type %s, got %s", i, ToString(type),
                     ToString(context.type(i)));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckResultCount(const ShapeContext& context, size_t expected) {
  if (context.output_count() == expected) return absl::OkStatus();
  return Invalid("expected %d outputs to match the subgraph, got %d", expected,
                 context.output_count());
}

absl::Status CheckStateTypes(const Graph& body, size_t first_input, size_t first_output,
                             size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const DataType given = ArgumentType(body, first_input + i);
    if (ResultType(body, first_output + i) == given) continue;
    return Invalid("expected body output %d of type %s, got %s", first_output + i, ToString(given),
                   ToString(ResultType(body, first_output + i)));
  }
  return absl::OkStatus();
}

// The input and axis of `body` that provably have this extent.
std::optional<std::pair<size_t, size_t>> FindAmongArguments(const Graph& body, Dim dim) {
  for (size_t input = 0; input < body.inputs.size(); ++input) {
    const Dims dims = body.info(body.inputs[input].value).dims.value_or(Dims());
    const auto* found = std::find(dims.begin(), dims.end(), dim);
    if (found != dims.end()) return std::pair<size_t, size_t>(input, found - dims.begin());
  }
  return std::nullopt;
}

// Claims only what `EmptyResultShape` can deliver when the body never runs.
absl::Status SetStackedDims(const Graph& body, size_t body_output, int64_t axis, Dim count,
                            ShapeContext& context, size_t output) {
  std::optional<Dims> dims = ResultInfo(body, body_output).dims;
  if (!dims) return absl::OkStatus();
  for (Dim& dim : *dims) {
    if (!dim.is_number() && !FindAmongArguments(body, dim)) dim = Dim();
  }
  SENNIT_ASSIGN_OR_RETURN(const size_t index, CheckAxis(axis, dims->size() + 1));
  dims->insert(dims->begin() + index, count);
  context.SetDims(output, *std::move(dims));
  return absl::OkStatus();
}

If::Branch ReadBranch(AttributeReader& attributes, std::string_view name) {
  if (auto error = attributes.Find<std::string>(If::Branch::ErrorAttribute(name))) {
    return {.name = name, .error = *std::move(error)};
  }
  return {.name = name, .graph = attributes.Require<Subgraph>(name)};
}

std::vector<Scan::Sweep> ReadSweeps(AttributeReader& attributes, const std::string& prefix,
                                    size_t count) {
  const Ints axes = attributes.Get<Ints>(prefix + "_axes", Ints(count));
  const Ints directions = attributes.Get<Ints>(prefix + "_directions", Ints(count));
  std::vector<Scan::Sweep> sweeps(count);
  if (axes.size() != count || directions.size() != count) {
    attributes.Fail(Invalid("expected %d entries in '%s_axes' and '%s_directions', got %d and %d",
                            count, prefix, prefix, axes.size(), directions.size()));
    return sweeps;
  }
  for (size_t i = 0; i < count; ++i) {
    if (directions[i] != 0 && directions[i] != 1) {
      attributes.Fail(Invalid("expected '%s_directions' of 0 or 1, got %d", prefix, directions[i]));
    }
    sweeps[i] = {axes[i], directions[i] == 1};
  }
  return sweeps;
}

}  // namespace

std::optional<Dims> CommonDims(const std::optional<Dims>& a, const std::optional<Dims>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Dims dims = *a;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != (*b)[i]) dims[i] = Dim();
  }
  return dims;
}

If::If(AttributeReader& attributes)
    : then_branch(ReadBranch(attributes, "then_branch")),
      else_branch(ReadBranch(attributes, "else_branch")) {
  attributes.Ignore("captures");
  const Subgraph& a = then_branch.graph;
  const Subgraph& b = else_branch.graph;
  if (!a && !b) {
    attributes.Fail(
        Invalid("neither branch can run: %s; %s", then_branch.error, else_branch.error));
  }
  if (!a || !b) return;
  if (a->outputs.size() != b->outputs.size()) {
    attributes.Fail(Invalid("expected branches with equally many outputs, got %d and %d",
                            a->outputs.size(), b->outputs.size()));
  }
  for (size_t i = 0; i < a->outputs.size(); ++i) {
    if (ResultType(*a, i) == ResultType(*b, i)) continue;
    attributes.Fail(Invalid("expected output %d to have one type in both branches, got %s and %s",
                            i, ToString(ResultType(*a, i)), ToString(ResultType(*b, i))));
  }
}

absl::Status If::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckOneElement("the condition", context, 0));
  const Graph& a = *(then_branch.graph ? then_branch : else_branch).graph;
  const Graph& b = *(else_branch.graph ? else_branch : then_branch).graph;
  SENNIT_RETURN_IF_ERROR(CheckArguments(context, 1, a, 0));
  SENNIT_RETURN_IF_ERROR(CheckArguments(context, 1, b, 0));
  SENNIT_RETURN_IF_ERROR(CheckResultCount(context, a.outputs.size()));
  for (size_t i = 0; i < a.outputs.size(); ++i) {
    std::optional<Dims> dims = CommonDims(ResultInfo(a, i).dims, ResultInfo(b, i).dims);
    if (dims) context.SetDims(i, *std::move(dims));
  }
  return absl::OkStatus();
}

DataType If::OutputType(size_t output, const ShapeContext& /*context*/) const {
  return ResultType(*(then_branch.graph ? then_branch : else_branch).graph, output);
}

const If::Branch& If::Taken(const Tensor& condition) const {
  return condition.bytes()[0] != std::byte{0} ? then_branch : else_branch;
}

Iteration::Iteration(AttributeReader& attributes)
    : body(attributes.Require<Subgraph>("body")), captures(attributes.Get<int64_t>("captures")) {
  if (body && captures > body->inputs.size()) {
    attributes.Fail(
        Invalid("expected a body with at least %d inputs, got %d", captures, body->inputs.size()));
    body = nullptr;
  }
}

Shape Iteration::EmptyResultShape(size_t body_output, std::span<const Shape> body_inputs) const {
  Shape shape;
  for (const Dim dim : ResultInfo(*body, body_output).dims.value_or(Dims())) {
    if (dim.is_number()) {
      shape.push_back(dim.number());
    } else {
      const auto source = FindAmongArguments(*body, dim);
      shape.push_back(source ? body_inputs[source->first][source->second] : 0);
    }
  }
  return shape;
}

Loop::Loop(AttributeReader& attributes) : Iteration(attributes) {
  if (!body) return;
  const size_t own = body->inputs.size() - captures;
  if (own < kFirstState || body->outputs.size() + 1 < own) {
    attributes.Fail(
        Invalid("expected a body with 2 + N inputs and at least 1 + N outputs, got %d and %d", own,
                body->outputs.size()));
    return;
  }
  states = own - kFirstState;
  if (ArgumentType(*body, kTripCount) != DataType::kInt64 ||
      ArgumentType(*body, kCondition) != DataType::kBool) {
    attributes.Fail(Invalid("expected the body's first inputs to be INT64 and BOOL, got %s and %s",
                            ToString(ArgumentType(*body, kTripCount)),
                            ToString(ArgumentType(*body, kCondition))));
  }
  attributes.Fail(CheckStateTypes(*body, kCondition, 0, 1 + states));
}

absl::Status Loop::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckOneElement("the trip count", context, kTripCount));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("the condition", context, kCondition));
  SENNIT_RETURN_IF_ERROR(CheckArguments(context, kFirstState, *body, kFirstState));
  SENNIT_RETURN_IF_ERROR(CheckResultCount(context, body->outputs.size() - 1));
  for (size_t i = 0; i < states; ++i) {
    auto dims = CommonDims(context.dims(kFirstState + i), ResultInfo(*body, 1 + i).dims);
    if (dims) context.SetDims(i, *std::move(dims));
  }
  for (size_t i = states; i < context.output_count(); ++i) {
    SENNIT_RETURN_IF_ERROR(SetStackedDims(*body, 1 + i, 0, Dim(), context, i));
  }
  return absl::OkStatus();
}

DataType Loop::OutputType(size_t output, const ShapeContext& /*context*/) const {
  return ResultType(*body, 1 + output);
}

Scan::Scan(AttributeReader& attributes) : Iteration(attributes) {
  const int64_t count = attributes.Require<int64_t>("num_scan_inputs");
  if (!body) return;
  const size_t own = body->inputs.size() - captures;
  if (count < 1 || std::cmp_greater(count, own) || body->outputs.size() + count < own) {
    attributes.Fail(Invalid("'num_scan_inputs' of %d does not fit a body of %d inputs, %d outputs",
                            count, own, body->outputs.size()));
    return;
  }
  states = own - count;
  scanned = ReadSweeps(attributes, "scan_input", count);
  results = ReadSweeps(attributes, "scan_output", body->outputs.size() - states);
  attributes.Fail(CheckStateTypes(*body, 0, 0, states));
}

absl::Status Scan::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckArguments(context, 0, *body, 0));
  SENNIT_RETURN_IF_ERROR(CheckResultCount(context, body->outputs.size()));
  Dim length;
  for (size_t i = 0; i < scanned.size(); ++i) {
    const Dims& dims = context.dims(states + i);
    SENNIT_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(scanned[i].axis, dims.size()));
    if (Conflict(length, dims[axis])) {
      return Invalid("expected input %d of length %d along axis %d, got shape %s", states + i,
                     length.number(), axis, ToString(dims));
    }
    length = Merge(length, dims[axis]);
  }
  for (size_t i = 0; i < states; ++i) context.SetDims(i, context.dims(i));
  for (size_t i = states; i < context.output_count(); ++i) {
    SENNIT_RETURN_IF_ERROR(SetStackedDims(*body, i, results[i - states].axis, length, context, i));
  }
  return absl::OkStatus();
}

DataType Scan::OutputType(size_t output, const ShapeContext& /*context*/) const {
  return ResultType(*body, output);
}

void AddControlFlowSchemas(Schemas& schemas) {
  constexpr Operand kTensors = Variadic(Of(kFixedSizeTypes));
  const auto add = [&](std::string_view name, std::vector<Operand> inputs,
                       decltype(OperatorSchema::create) create) {
    schemas.push_back({.name = name,
                       .inputs = std::move(inputs),
                       .outputs = {kTensors},
                       .kind = OperatorKind::kDataDependent,
                       .create = create});
  };
  add("If", {Of(DataType::kBool), Optional(kTensors)}, Create<If>);
  add("Loop", {Optional(Of(DataType::kInt64)), Optional(Of(DataType::kBool)), Optional(kTensors)},
      Create<Loop>);
  add("Scan", {kTensors}, Create<Scan>);
}

}  // namespace sennit::ops

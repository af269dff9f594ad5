#include "graph/core/operator.h"

#include <algorithm>

namespace sennit {
namespace {

absl::Status CheckOperandCount(const std::vector<Operand>& operands, size_t count,
                               std::string_view what) {
  size_t least = operands.size();
  while (least > 0 && operands[least - 1].optional) --least;
  if (count < least) return Invalid("expected at least %d %s, got %d", least, what, count);
  if (count > operands.size() && (operands.empty() || !operands.back().variadic)) {
    return Invalid("expected at most %d %s, got %d", operands.size(), what, count);
  }
  return absl::OkStatus();
}

// Returns the node's data type.
absl::StatusOr<DataType> CheckInputTypes(const OperatorSchema& schema,
                                         std::span<const TensorInfo* const> inputs) {
  DataType data_type = DataType::kUndefined;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Operand& operand = schema.input(i);
    if (inputs[i] == nullptr) {
      if (!operand.optional) return Invalid("input %d is missing", i);
      continue;
    }
    const DataType type = inputs[i]->type;
    const bool is_data = operand.types.empty();
    TypeSet allowed = operand.types;
    if (is_data) allowed = data_type == DataType::kUndefined ? schema.types : TypeSet{data_type};
    if (!allowed.contains(type)) {
      return Invalid("input %d must be of type %s, got %s", i, ToString(allowed), ToString(type));
    }
    if (is_data) data_type = type;
  }
  return data_type;
}

// Checks the dimensions that are numbers.
absl::Status CheckDims(const Dims& dims) {
  Shape shape;
  for (const Dim dim : dims) shape.push_back(dim.is_number() ? dim.number() : 1);
  return CheckShape(shape);
}

}  // namespace

std::optional<Dims> ShapeContext::values(size_t input) const {
  const TensorInfo& known = info(input);
  if (known.values) return known.values;
  if (known.constant) return ToDims(ToVector<int64_t>(known.constant));
  const Dim count = Product(dims(input));
  if (!count.is_number() || count.number() > kMaxCarriedValues) return std::nullopt;
  return Dims(count.number());
}

std::optional<Ints> ShapeContext::numbers(size_t input) const {
  const std::optional<Dims> elements = values(input);
  const std::optional<Shape> known = elements ? ToShape(*elements) : std::nullopt;
  if (!known) return std::nullopt;
  return Ints(known->begin(), known->end());
}

void ShapeContext::SetDims(size_t output, Dims dims) {
  if (output < outputs_.size()) outputs_[output].dims = std::move(dims);
}

void ShapeContext::SetValues(Dims values) {
  TensorInfo& output = outputs_[0];
  const auto count = static_cast<int64_t>(values.size());
  const bool is_mask = output.type == DataType::kBool;
  if (!(is_mask || kIndexTypes.contains(output.type)) || !output.dims || output.dims->size() > 1 ||
      count > kMaxCarriedValues || Product(*output.dims) != count) {
    return;
  }
  for (Dim& value : values) {
    if (is_mask) {
      value = value.is_number() ? Dim(value == 0 ? 0 : 1) : Dim();
    } else if (output.type == DataType::kInt32 && value.is_number()) {
      value = static_cast<int32_t>(value.number());
    }
  }
  output.values = std::move(values);
}

double Operator::Flops(const ShapeContext& context) const {
  return static_cast<double>(Product(*context.output(0).dims).number());
}

absl::StatusOr<std::vector<TensorInfo>> InferOutputs(const OperatorSchema& schema,
                                                     const Operator& op,
                                                     std::span<const TensorInfo* const> inputs,
                                                     size_t output_count) {
  SENNIT_RETURN_IF_ERROR(CheckOperandCount(schema.inputs, inputs.size(), "inputs"));
  SENNIT_RETURN_IF_ERROR(CheckOperandCount(schema.outputs, output_count, "outputs"));
  if (output_count == 0) return Invalid("expected at least 1 output, got none");
  SENNIT_ASSIGN_OR_RETURN(const DataType data_type, CheckInputTypes(schema, inputs));

  std::vector<TensorInfo> outputs(output_count);
  ShapeContext context(inputs, outputs);
  for (size_t i = 0; i < output_count; ++i) {
    const TypeSet allowed = schema.output(i).types;
    DataType& type = outputs[i].type;
    if (allowed.empty()) {
      type = data_type;
      continue;
    }
    type = allowed.only() ? *allowed.only() : op.OutputType(i, context);
    if (!allowed.contains(type)) {
      return Unsupported("output %d must be of type %s, got %s", i, ToString(allowed),
                         ToString(type));
    }
  }

  const auto lacks_rank = [](const TensorInfo* input) { return input != nullptr && !input->dims; };
  if (std::ranges::any_of(inputs, lacks_rank)) return outputs;
  SENNIT_RETURN_IF_ERROR(op.InferShapes(context));
  for (const TensorInfo& output : outputs) {
    if (output.dims) SENNIT_RETURN_IF_ERROR(WithContext(CheckDims(*output.dims), "bad output"));
  }
  return outputs;
}

}  // namespace sennit

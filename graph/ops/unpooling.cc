#include "graph/ops/unpooling.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {

MaxUnpool::MaxUnpool(AttributeReader& attributes) {
  window.kernel_shape = ReadWindowList(attributes, "kernel_shape", 1);
  window.strides = ReadWindowList(attributes, "strides", 1);
  window.pads = ReadWindowList(attributes, "pads", 0);
  if (window.kernel_shape.empty()) attributes.Fail(Invalid("attribute 'kernel_shape' is missing"));
}

absl::Status MaxUnpool::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(kInput);
  SENNIT_RETURN_IF_ERROR(window.CheckRank(input));
  SENNIT_RETURN_IF_ERROR(CheckDims("indices", context, kIndices, input));
  if (!context.has(kOutputShape)) {
    context.SetDims(0, SmallestOutput(input));
    return absl::OkStatus();
  }
  SENNIT_RETURN_IF_ERROR(CheckDims("'output_shape'", context, kOutputShape, {std::ssize(input)}));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> stated, ShapeInput(context, kOutputShape));
  Dims output = stated.value_or(Dims(input.size()));
  for (const size_t axis : {0, 1}) {
    if (Conflict(input[axis], output[axis])) {
      return Invalid("expected 'output_shape' with the batch and channels of input %s, got %s",
                     ToString(input), ToString(output));
    }
    output[axis] = Merge(input[axis], output[axis]);
  }
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

Dims MaxUnpool::SmallestOutput(const Dims& input) const {
  Dims output = input;
  for (size_t i = 0; i + 2 < input.size(); ++i) {
    const WindowAxis axis = window.StatedAxis(i, window.kernel_shape[i]);
    const int64_t extra = axis.kernel - axis.stride - axis.pad_begin - axis.pad_end;
    const Dim scaled = input[i + 2] * axis.stride;
    output[i + 2] = extra == 0 ? scaled : scaled + extra;
  }
  return output;
}

absl::Status Col2Im::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(kInput);
  SENNIT_RETURN_IF_ERROR(CheckRank("an input", input, 3));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> image, ShapeInput(context, kImageShape));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> block, ShapeInput(context, kBlockShape, 1));
  if (!image || !block) return absl::OkStatus();
  SENNIT_RETURN_IF_ERROR(CheckDims("'block_shape'", context, kBlockShape, {std::ssize(*image)}));
  const Dim block_size = Product(*block);
  if (ToShape(*block) && (!block_size.is_number() || block_size.number() > kMaxWindowValue)) {
    return Invalid("expected a block of %d elements at most, got %s", kMaxWindowValue,
                   ToString(*block));
  }
  Dims output = {input[0], input[1] / block_size};
  output.insert(output.end(), image->begin(), image->end());
  SENNIT_RETURN_IF_ERROR(window.CheckRank(output));
  SENNIT_ASSIGN_OR_RETURN(const Dims positions, window.OutputDims(output, *block));
  if (ToShape(positions) && !Product(positions).is_number()) {
    return Invalid("expected a countable number of blocks, got %s", ToString(positions));
  }
  SENNIT_RETURN_IF_ERROR(CheckDims("an input", context, kInput,
                                   {input[0], output[1] * block_size, Product(positions)}));
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

void AddUnpoolingSchemas(Schemas& schemas) {
  constexpr Operand kShapeOperand = DecidesShape(Of(DataType::kInt64));
  schemas.push_back({.name = "MaxUnpool",
                     .types = kFloatTypes,
                     .inputs = {kData, Of(DataType::kInt64), Optional(kShapeOperand)},
                     .create = Create<MaxUnpool>});
  schemas.push_back({.name = "Col2Im",
                     .types = kFixedSizeTypes,
                     .inputs = {kData, kShapeOperand, kShapeOperand},
                     .create = Create<Col2Im>});
}

}  // namespace sennit::ops

#include "graph/ops/sampling.h"

#include <array>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {

GridSample::GridSample(AttributeReader& attributes)
    : mode(attributes.Choice<Mode>(
          "mode",
          {{"linear", Mode::kLinear}, {"nearest", Mode::kNearest}, {"cubic", Mode::kCubic}})),
      padding(attributes.Choice<Padding>("padding_mode", {{"zeros", Padding::kZeros},
                                                          {"border", Padding::kBorder},
                                                          {"reflection", Padding::kReflection}})),
      align_corners(attributes.Flag("align_corners")) {}

absl::Status GridSample::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(0);
  const Dims& grid = context.dims(1);
  SENNIT_RETURN_IF_ERROR(CheckMinRank("an input", input, 3));
  if (Product(std::span(input).subspan(2)) == 0) {
    return Invalid("expected an input with elements to sample, got shape %s", ToString(input));
  }
  Dims expected(input.size());
  expected.front() = input[0];
  expected.back() = std::ssize(input) - 2;
  SENNIT_RETURN_IF_ERROR(CheckDims("a grid", context, 1, expected));
  Dims output = {Merge(input[0], grid[0]), input[1]};
  output.insert(output.end(), grid.begin() + 1, grid.end() - 1);
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

AffineGrid::AffineGrid(AttributeReader& attributes)
    : align_corners(attributes.Flag("align_corners")) {}

absl::Status AffineGrid::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> size, ShapeInput(context, 1));
  if (!size) return absl::OkStatus();
  const int64_t axes = std::ssize(*size) - 2;
  if (axes != 2 && axes != 3) {
    return Invalid("expected a size of 4 or 5 entries, got %s", ToString(*size));
  }
  SENNIT_RETURN_IF_ERROR(CheckDims("'theta'", context, 0, {size->front(), axes, axes + 1}));
  Dims output = {Merge(context.dims(0)[0], size->front())};
  output.insert(output.end(), size->begin() + 2, size->end());
  output.emplace_back(axes);
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

DeformConv::DeformConv(AttributeReader& attributes)
    : conv(/*fused=*/false, attributes), offset_group(attributes.Get<int64_t>("offset_group", 1)) {
  if (offset_group < 1 || offset_group > kMaxWindowValue) {
    attributes.Fail(
        Invalid("expected 'offset_group' in [1, %d], got %d", kMaxWindowValue, offset_group));
  }
}

absl::Status DeformConv::InferShapes(ShapeContext& context) const {
  const std::array conv_inputs = {&context.info(kInput), &context.info(kWeights),
                                  context.has(kBias) ? &context.info(kBias) : nullptr};
  std::array<TensorInfo, 1> conv_outputs;
  ShapeContext conv_context(conv_inputs, conv_outputs);
  SENNIT_RETURN_IF_ERROR(conv.InferShapes(conv_context));
  const Dims& input = context.dims(kInput);
  if (input[1].is_number() && input[1].number() % offset_group != 0) {
    return Invalid("expected channels that divide into %d offset groups, got input %s",
                   offset_group, ToString(input));
  }
  Dims per_tap = *conv_outputs[0].dims;
  per_tap[1] = Product(std::span(context.dims(kWeights)).subspan(2)) * offset_group;
  SENNIT_RETURN_IF_ERROR(CheckDims("a mask", context, kMask, per_tap));
  per_tap[1] = per_tap[1] * (std::ssize(input) - 2);
  SENNIT_RETURN_IF_ERROR(CheckDims("offsets", context, kOffsets, per_tap));
  context.SetDims(0, *conv_outputs[0].dims);
  return absl::OkStatus();
}

double DeformConv::Flops(const ShapeContext& context) const { return conv.Flops(context); }

void AddSamplingSchemas(Schemas& schemas) {
  schemas.push_back({.name = "GridSample",
                     .types = kFixedSizeTypes,
                     .inputs = {kData, Of(kFloatTypes)},
                     .create = Create<GridSample>});
  schemas.push_back({.name = "AffineGrid",
                     .types = kFloatTypes,
                     .inputs = {kData, DecidesShape(Of(DataType::kInt64))},
                     .create = Create<AffineGrid>});
  schemas.push_back({.name = "DeformConv",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, kData, Optional(kData), Optional(kData)},
                     .create = Create<DeformConv>});
}

}  // namespace sennit::ops

#include "graph/ops/arrangement.h"

#include <numeric>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"
#include "graph/ops/window.h"

namespace sennit::ops {

absl::Status Tile::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(0);
  SENNIT_RETURN_IF_ERROR(CheckDims("repeats", context, 1, {Dim(std::ssize(dims))}));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> repeats, ShapeInput(context, 1));
  for (size_t i = 0; i < dims.size(); ++i) dims[i] = repeats ? dims[i] * (*repeats)[i] : Dim();
  context.SetDims(0, std::move(dims));
  return absl::OkStatus();
}

Trilu::Trilu(AttributeReader& attributes) : upper(attributes.Flag("upper", true)) {}

absl::Status Trilu::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  SENNIT_RETURN_IF_ERROR(CheckMinRank("an input", context.dims(0), 2));
  return CheckOneElement("k", context, 1);
}

EyeLike::EyeLike(AttributeReader& attributes)
    : type(attributes.FindType("dtype")), k(attributes.Get<int64_t>("k")) {}

absl::Status EyeLike::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  return CheckRank("an input", context.dims(0), 2);
}

DataType EyeLike::OutputType(size_t /*output*/, const ShapeContext& context) const {
  return type.value_or(context.type(0));
}

OneHot::OneHot(AttributeReader& attributes) : axis(attributes.Get<int64_t>("axis", -1)) {}

absl::Status OneHot::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(kIndices);
  SENNIT_ASSIGN_OR_RETURN(const size_t index, CheckAxis(axis, dims.size() + 1));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("depth", context, kDepth));
  SENNIT_RETURN_IF_ERROR(CheckDims("values", context, kValues, {Dim(2)}));
  const Dim depth = context.values(kDepth).value_or(Dims(1)).front();
  if (depth.is_number() && depth.number() < 1) {
    return Invalid("expected a positive depth, got %d", depth.number());
  }
  dims.insert(dims.begin() + index, depth);
  context.SetDims(0, std::move(dims));
  return absl::OkStatus();
}

BlockShuffle::BlockShuffle(bool to_space, AttributeReader& attributes)
    : to_space(to_space),
      block(attributes.Require<int64_t>("blocksize")),
      channel_major(to_space && attributes.Choice<bool>("mode", {{"DCR", false}, {"CRD", true}})) {
  if (block < 1 || block > kMaxWindowValue) {
    attributes.Fail(Invalid("expected 'blocksize' in [1, %d], got %d", kMaxWindowValue, block));
  }
}

absl::Status BlockShuffle::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(0);
  SENNIT_RETURN_IF_ERROR(CheckRank("an input", dims, 4));
  for (size_t axis = 1; axis < 4; ++axis) {
    const int64_t factor = axis == 1 ? block * block : block;
    const bool shrinks = to_space == (axis == 1);
    if (shrinks && dims[axis].is_number() && dims[axis].number() % factor != 0) {
      return Invalid("expected axis %d to be a multiple of %d, got shape %s", axis, factor,
                     ToString(context.dims(0)));
    }
    dims[axis] = shrinks ? dims[axis] / factor : dims[axis] * factor;
  }
  context.SetDims(0, std::move(dims));
  return absl::OkStatus();
}

ReverseSequence::ReverseSequence(AttributeReader& attributes)
    : batch_axis(attributes.Get<int64_t>("batch_axis", 1)) {
  const auto time_axis = attributes.Get<int64_t>("time_axis");
  if ((batch_axis != 0 && batch_axis != 1) || time_axis != 1 - batch_axis) {
    attributes.Fail(Invalid("expected 'batch_axis' and 'time_axis' to be 0 and 1, got %d and %d",
                            batch_axis, time_axis));
  }
}

absl::Status ReverseSequence::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  SENNIT_RETURN_IF_ERROR(CheckMinRank("an input", context.dims(0), 2));
  return CheckDims("sequence_lens", context, 1, {context.dims(0)[batch_axis]});
}

CenterCropPad::CenterCropPad(AttributeReader& attributes) : axes(attributes.Get<Ints>("axes")) {}

absl::Status CenterCropPad::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(0);
  Ints all(dims.size());
  std::iota(all.begin(), all.end(), 0);
  SENNIT_ASSIGN_OR_RETURN(const auto resized, CheckAxes(axes.empty() ? all : axes, dims.size()));
  SENNIT_RETURN_IF_ERROR(CheckDims("a shape operand", context, 1, {Dim(std::ssize(resized))}));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> extents, ShapeInput(context, 1));
  for (size_t i = 0; i < resized.size(); ++i) dims[resized[i]] = extents ? (*extents)[i] : Dim();
  context.SetDims(0, std::move(dims));
  return absl::OkStatus();
}

BitCast::BitCast(AttributeReader& attributes)
    : to(attributes.FindType("to").value_or(DataType::kUndefined)) {
  if (to == DataType::kUndefined) attributes.Fail(Invalid("attribute 'to' is missing"));
}

absl::Status BitCast::InferShapes(ShapeContext& context) const {
  if (ElementSize(to) != ElementSize(context.type(0))) {
    return Invalid("expected types of equal width, got %s and %s", ToString(context.type(0)),
                   ToString(to));
  }
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

DataType BitCast::OutputType(size_t /*output*/, const ShapeContext& /*context*/) const {
  return to;
}

void AddArrangementSchemas(Schemas& schemas) {
  const auto add = [&](std::string_view name, std::vector<Operand> inputs,
                       decltype(OperatorSchema::create) create, Operand output = kData) {
    schemas.push_back({.name = name,
                       .types = kFixedSizeTypes,
                       .inputs = std::move(inputs),
                       .outputs = {output},
                       .create = create});
  };
  add("Tile", {kData, DecidesShape(Of(DataType::kInt64))}, Create<Tile>);
  add("Trilu", {kData, Optional(Of(DataType::kInt64))}, Create<Trilu>);
  add("EyeLike", {kData}, Create<EyeLike>, Of(kFixedSizeTypes));
  add("OneHot", {Of(kNumberTypes), DecidesShape(Of(kNumberTypes)), kData}, Create<OneHot>);
  add("DepthToSpace", {kData}, Create<BlockShuffle, true>);
  add("SpaceToDepth", {kData}, Create<BlockShuffle, false>);
  add("ReverseSequence", {kData, Of(DataType::kInt64)}, Create<ReverseSequence>);
  add("CenterCropPad", {kData, DecidesShape(Of(kIndexTypes))}, Create<CenterCropPad>);
  add("BitCast", {kData}, Create<BitCast>, Of(kFixedSizeTypes));
}

}  // namespace sennit::ops

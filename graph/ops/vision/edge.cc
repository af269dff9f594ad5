#include "graph/ops/vision/edge.h"

#include "graph/ops/axes.h"
#include "graph/ops/vision/families.h"
#include "graph/ops/vision/float_attributes.h"

namespace sennit::vision {
namespace {

GradientTaps ReadSobel(AttributeReader& attributes) {
  const auto size = attributes.Get<int64_t>("size", 3);
  if (size == 7) return {{-1, -4, -5, 0, 5, 4, 1}, {1, 6, 15, 20, 15, 6, 1}};
  if (size == 5) return {{-1, -2, 0, 2, 1}, {1, 4, 6, 4, 1}};
  if (size != 3) attributes.Fail(Invalid("expected a 'size' of 3, 5 or 7, got %d", size));
  return {{-1, 0, 1}, {1, 2, 1}};
}

bool ExceedsInt16(const GradientTaps& taps) { return taps.slope.size() == 7; }

double GradientFlops(const GradientTaps& taps, const ShapeContext& context) {
  return 4 * static_cast<double>(taps.slope.size() + taps.smooth.size()) *
         ops::Volume(context.dims(0));
}

}  // namespace

Gradient::Gradient(Kind kind, AttributeReader& attributes)
    : border(Border::Read(attributes)), taps{{-1, 0, 1}, {1}} {
  if (kind == Kind::kSobel) taps = ReadSobel(attributes);
  if (kind == Kind::kScharr) taps.smooth = {3, 10, 3};
}

absl::Status Gradient::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  context.SetDims(kAlongX, context.dims(0));
  context.SetDims(kAlongY, context.dims(0));
  return absl::OkStatus();
}

DataType Gradient::OutputType(size_t /*output*/, const ShapeContext& /*context*/) const {
  return ExceedsInt16(taps) ? DataType::kInt32 : DataType::kInt16;
}

double Gradient::Flops(const ShapeContext& context) const { return GradientFlops(taps, context); }

Canny::Canny(Result result, AttributeReader& attributes)
    : result(result),
      border(Border::Read(attributes)),
      taps(ReadSobel(attributes)),
      squared(attributes.Choice<bool>("norm", {{"l1", false}, {"l2", true}})) {
  const auto least = ReadFloat(attributes, "low");
  const auto most = ReadFloat(attributes, "high");
  const bool ordered = least >= 0 && least <= most;  // Not if either is a NaN.
  if (!ordered) {
    attributes.Fail(Invalid("expected 0 <= 'low' <= 'high', got %g and %g", least, most));
    return;
  }
  const float scale = ExceedsInt16(taps) ? 1.0F / 16 : 1;
  for (float& tap : taps.smooth) tap *= scale;
  const auto strength = [&](float threshold) {
    const double length = std::min<double>(threshold * scale, INT16_MAX);
    return static_cast<int32_t>(squared ? length * length : length);
  };
  low = strength(least);
  high = strength(most);
}

absl::Status Canny::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  Dims dims = context.dims(0);
  dims[kChannels] = 1;
  context.SetDims(0, dims);
  return absl::OkStatus();
}

double Canny::Flops(const ShapeContext& context) const {
  constexpr double kToSuppress = 20;
  return GradientFlops(taps, context) + (kToSuppress * Operator::Flops(context));
}

absl::Status TraceEdges::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0, 1));
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

void AddEdgeSchemas(ops::Schemas& schemas) {
  using enum Gradient::Kind;
  const auto add = [&](std::string_view name, auto create, const std::vector<Operand>& outputs) {
    schemas.push_back({.name = name, .inputs = {kByteImage}, .outputs = outputs, .create = create});
  };
  constexpr Operand kShort = Of(DataType::kInt16);
  constexpr Operand kShortOrWide = Of({DataType::kInt16, DataType::kInt32});
  add("ai.sennit.vision.Derivative", Create<Gradient, kDerivative>, {kShort, kShort});
  add("ai.sennit.vision.Sobel", Create<Gradient, kSobel>, {kShortOrWide, kShortOrWide});
  add("ai.sennit.vision.Scharr", Create<Gradient, kScharr>, {kShort, kShort});
  add("ai.sennit.vision.Canny", Create<Canny, Canny::Result::kEdges>, {kByteImage});
  add(kGradeEdges, Create<Canny, Canny::Result::kGrades>, {kByteImage});
  add(kTraceEdges, Create<TraceEdges>, {kByteImage});
}

}  // namespace sennit::vision

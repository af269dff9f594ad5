#include "graph/ops/vision/statistics.h"

#include <cmath>
#include <numeric>

#include "graph/ops/axes.h"
#include "graph/ops/vision/families.h"

namespace sennit::vision {

double Statistic::Flops(const ShapeContext& context) const {
  return 2 * ops::Volume(context.dims(0));
}

Histogram::Histogram(AttributeReader& attributes)
    : bins(ReadInt(attributes, "bins", 1, kByteLevels, kByteLevels)) {}

absl::Status Histogram::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  const Dims& dims = context.dims(0);
  context.SetDims(0, {dims[kImages], dims[kChannels], bins});
  return absl::OkStatus();
}

absl::Status Equalise::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

std::array<uint8_t, kByteLevels> Equalise::Table(const LevelCounts& counts) {
  const auto darkest =
      std::ranges::find_if(counts, [](uint32_t count) { return count != 0; }) - counts.begin();
  const uint32_t brighter = std::accumulate(counts.begin() + darkest + 1, counts.end(), 0U);
  std::array<uint8_t, kByteLevels> table{};
  if (brighter == 0) {
    table[darkest] = darkest;
    return table;
  }
  const float step = UINT8_MAX / static_cast<float>(brighter);
  uint32_t rank = 0;
  for (int64_t level = darkest + 1; level < kByteLevels; ++level) {
    rank += counts[level];
    table[level] = static_cast<uint8_t>(std::rint(static_cast<float>(rank) * step));
  }
  return table;
}

absl::Status Integral::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  const Dims& dims = context.dims(0);
  context.SetDims(0, {dims[kImages], dims[kHeight] + 1, dims[kWidth] + 1, dims[kChannels]});
  return absl::OkStatus();
}

absl::Status MeanDeviation::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  const Dims& dims = context.dims(0);
  for (const Output output : {kMean, kDeviation}) {
    context.SetDims(output, {dims[kImages], dims[kChannels]});
  }
  return absl::OkStatus();
}

absl::Status MinMax::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  const Dims& dims = context.dims(0);
  for (const Output output : {kMinimum, kMaximum}) {
    context.SetDims(output, {dims[kImages], dims[kChannels]});
  }
  for (const Output output : {kMinimumAt, kMaximumAt}) {
    context.SetDims(output, {dims[kImages], dims[kChannels], 2});
  }
  return absl::OkStatus();
}

void AddStatisticsSchemas(ops::Schemas& schemas) {
  using enum DataType;
  const auto add = [&](std::string_view name, const std::vector<Operand>& outputs, auto create) {
    schemas.push_back({.name = name, .inputs = {kByteImage}, .outputs = outputs, .create = create});
  };
  add("ai.sennit.vision.Histogram", {Of(kInt32)}, Create<Histogram>);
  add("ai.sennit.vision.Equalise", {kByteImage}, Create<Equalise>);
  add("ai.sennit.vision.Integral", {Of(kUint32)}, Create<Integral>);
  add("ai.sennit.vision.MeanDeviation", {Of(kFloat32), Of(kFloat32)}, Create<MeanDeviation>);
  add("ai.sennit.vision.MinMax", {Of(kUint8), Of(kUint8), Of(kInt32), Of(kInt32)}, Create<MinMax>);
}

}  // namespace sennit::vision

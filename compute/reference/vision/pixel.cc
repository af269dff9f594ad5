#include "graph/ops/vision/pixel.h"

#include <cmath>
#include <numbers>

#include "compute/reference/families.h"
#include "compute/reference/vision/families.h"
#include "compute/reference/vision/image_view.h"

namespace sennit::reference {
namespace {

// Before saturation.
int CombineLevels(const vision::PixelArithmetic& op, int a, int b) {
  using enum vision::PixelArithmetic::Function;
  if (op.function == kAbsDiff) return std::abs(a - b);
  if (op.function == kAdd) return a + b;
  if (op.function == kSubtract) return a - b;
  if (op.function == kAnd) return a & b;
  if (op.function == kOr) return a | b;
  if (op.function == kXor) return a ^ b;
  if (op.function == kNot) return UINT8_MAX - a;
  return static_cast<int>(std::rint(static_cast<float>(a) * op.scale * static_cast<float>(b)));
}

absl::Status RunPixelArithmetic(const vision::PixelArithmetic& op, const Call& call) {
  const Tensor& other = call.inputs.back();
  Shape shape = other.shape();
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  const ImageView<uint8_t> a(call.inputs[0]);
  const ImageView<uint8_t> b(other.Reshaped(shape));
  ImageView<uint8_t>(call.outputs[0]).Fill([&](int64_t n, int64_t y, int64_t x, int64_t c) {
    const int level = CombineLevels(op, a.at(n, y, x, c), b.at(n % b.images, y, x, c % b.channels));
    return std::clamp(level, 0, UINT8_MAX);
  });
  return absl::OkStatus();
}

absl::Status RunThreshold(const vision::Threshold& op, const Call& call) {
  const ImageView<uint8_t> input(call.inputs[0]);
  ImageView<uint8_t>(call.outputs[0]).Fill([&](int64_t n, int64_t y, int64_t x, int64_t c) -> int {
    if (op.mode != vision::Threshold::Mode::kRange) return op.Apply(input.at(n, y, x, c));
    for (int64_t channel = 0; channel < input.channels; ++channel) {
      const uint8_t level = input.at(n, y, x, channel);
      if (level < op.least(channel) || level > op.greatest(channel)) return 0;
    }
    return op.value;
  });
  return absl::OkStatus();
}

absl::Status RunLookup(const vision::Lookup& /*op*/, const Call& call) {
  const ImageView<uint8_t> input(call.inputs[0]);
  const std::span<const uint8_t> tables = call.inputs[1].elements<uint8_t>();
  ImageView<uint8_t>(call.outputs[0]).Fill([&](int64_t n, int64_t y, int64_t x, int64_t c) {
    // The remainder repeats the tables along the axes that they lack.
    const int64_t table = ((n * input.channels) + c) * vision::kByteLevels % std::ssize(tables);
    return tables[table + input.at(n, y, x, c)];
  });
  return absl::OkStatus();
}

absl::Status RunPolar(const vision::Polar& op, const Call& call) {
  using enum vision::Polar::Measure;
  const ImageView<int16_t> across(call.inputs[0]);
  const ImageView<int16_t> down(call.inputs[1]);
  ImageView<float>(call.outputs[0]).Fill([&](int64_t n, int64_t y, int64_t x, int64_t c) {
    const double dx = across.at(n, y, x, c);
    const double dy = down.at(n, y, x, c);
    if (op.measure == kL2) return std::hypot(dx, dy);
    if (op.measure == kL1) return std::abs(dx) + std::abs(dy);
    const double radians = std::atan2(dy, dx) + (dy < 0 ? 2 * std::numbers::pi : 0);
    return op.measure == kRadians ? radians : radians * 180 / std::numbers::pi;
  });
  return absl::OkStatus();
}

}  // namespace

void AddVisionPixel(Implementations& implementations) {
  for (const std::string_view name :
       {"ai.sennit.vision.AbsDiff", "ai.sennit.vision.Add", "ai.sennit.vision.Subtract",
        "ai.sennit.vision.Multiply", "ai.sennit.vision.And", "ai.sennit.vision.Or",
        "ai.sennit.vision.Xor", "ai.sennit.vision.Not"}) {
    implementations.Add(name, RunPixelArithmetic);
  }
  implementations.Add("ai.sennit.vision.Threshold", RunThreshold);
  implementations.Add("ai.sennit.vision.Lookup", RunLookup);
  AddEach(implementations, {"ai.sennit.vision.Magnitude", "ai.sennit.vision.Phase"}, RunPolar);
}

}  // namespace sennit::reference

#include "graph/ops/vision/warp.h"

#include <array>
#include <cmath>

#include "compute/reference/families.h"
#include "compute/reference/vision/families.h"
#include "compute/reference/vision/image_view.h"

namespace sennit::reference {
namespace {

using vision::Warp;

// The (x, y) in the input of an output pixel. In FP32, as the operators define it.
std::array<float, 2> WarpedPosition(Warp::Kind kind, const float* transform, int64_t width,
                                    int64_t y, int64_t x) {
  if (kind == Warp::Kind::kRemap) {
    const float* pair = transform + (2 * ((y * width) + x));
    return {pair[0], pair[1]};
  }
  const auto product = [&](int64_t row) {
    const float* m = transform + (3 * row);
    return std::fma(m[0], static_cast<float>(x), std::fma(m[1], static_cast<float>(y), m[2]));
  };
  const float divisor = kind == Warp::Kind::kPerspective ? product(2) : 1;
  return {product(0) / divisor, product(1) / divisor};
}

int64_t WarpedFixedPoint(float coordinate, int bits) {
  if (std::isnan(coordinate)) coordinate = -Warp::kFarthest;
  return std::lrint(std::ldexp(std::clamp(coordinate, -Warp::kFarthest, Warp::kFarthest), bits));
}

absl::Status RunWarp(const Warp& op, const Call& call) {
  const ImageView<uint8_t> input(call.inputs[0]);
  const ImageView<uint8_t> output(call.outputs[0]);
  const float* transforms = call.inputs[1].elements<float>().data();
  const int64_t stride = op.TransformStride(call.inputs[1].shape());
  // With no fraction, the top left pixel has all the weight.
  const int bits = op.bilinear ? Warp::kFractionBits : 0;
  const int64_t one = int64_t{1} << bits;
  output.Fill([&](int64_t image, int64_t row, int64_t column, int64_t channel) {
    const auto position =
        WarpedPosition(op.kind, transforms + (image * stride), output.width, row, column);
    const int64_t x = WarpedFixedPoint(position[0], bits);
    const int64_t y = WarpedFixedPoint(position[1], bits);
    const std::array<int64_t, 2> x_weights = {one - (x & (one - 1)), x & (one - 1)};
    const std::array<int64_t, 2> y_weights = {one - (y & (one - 1)), y & (one - 1)};
    int64_t sum = one * one / 2;
    for (const int down : {0, 1}) {
      for (const int right : {0, 1}) {
        sum += y_weights[down] * x_weights[right] *
               input.at(image, (y >> bits) + down, (x >> bits) + right, channel, op.border);
      }
    }
    return sum >> (2 * bits);
  });
  return absl::OkStatus();
}

}  // namespace

void AddVisionWarp(Implementations& implementations) {
  AddEach(
      implementations,
      {"ai.sennit.vision.Remap", "ai.sennit.vision.WarpAffine", "ai.sennit.vision.WarpPerspective"},
      RunWarp);
}

}  // namespace sennit::reference

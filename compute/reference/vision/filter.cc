#include "graph/ops/vision/filter.h"

#include <cmath>

#include "compute/reference/families.h"
#include "compute/reference/vision/families.h"
#include "compute/reference/vision/window_sum.h"

namespace sennit::reference {
namespace {

// Of every `step`th row and column.
void BlurImages(const Tensor& input, std::span<const float> taps, vision::Border border,
                int64_t step, const Tensor& output) {
  const ImageView<uint8_t> pixels(input);
  const WindowSum sum(taps, taps);
  const double divisor = vision::BlurDivisor(taps);
  ImageView<uint8_t>(output).Fill([&](int64_t image, int64_t y, int64_t x, int64_t channel) {
    return std::round(sum.At(pixels, image, y * step, x * step, channel, border) / divisor);
  });
}

absl::Status RunBlur(const vision::Blur& op, const Call& call) {
  BlurImages(call.inputs[0], op.taps, op.border, 1, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunGaussianPyramid(const vision::GaussianPyramid& op, const Call& call) {
  const Tensor* larger = call.inputs.data();
  for (const Tensor& level : call.outputs) {
    BlurImages(*larger, vision::GaussianPyramid::kTaps, op.border, 2, level);
    larger = &level;
  }
  return absl::OkStatus();
}

// The rows and columns under the mask, from its middle.
std::vector<std::pair<int64_t, int64_t>> MaskedOffsets(const vision::RankFilter& op,
                                                       const Call& call) {
  const Tensor mask = call.has(vision::RankFilter::kMask) ? call.inputs.back() : Tensor();
  const int64_t height = mask ? mask.shape()[0] : op.size;
  const int64_t width = mask ? mask.shape()[1] : op.size;
  std::vector<std::pair<int64_t, int64_t>> offsets;
  for (int64_t i = 0; i < height * width; ++i) {
    if (mask && mask.elements<uint8_t>()[i] == 0) continue;
    offsets.emplace_back((i / width) - (height / 2), (i % width) - (width / 2));
  }
  if (offsets.empty()) offsets.emplace_back(0, 0);
  return offsets;
}

absl::Status RunRankFilter(const vision::RankFilter& op, const Call& call) {
  using enum vision::RankFilter::Function;
  const ImageView<uint8_t> input(call.inputs[0]);
  const auto offsets = MaskedOffsets(op, call);
  std::vector<uint8_t> window;
  ImageView<uint8_t>(call.outputs[0])
      .Fill([&](int64_t image, int64_t y, int64_t x, int64_t channel) {
        window.clear();
        for (const auto& [down, across] : offsets) {
          window.push_back(input.at(image, y + down, x + across, channel, op.border));
        }
        if (op.function == kMinimum) return std::ranges::min(window);
        if (op.function == kMaximum) return std::ranges::max(window);
        const auto middle = window.begin() + (std::ssize(window) / 2);
        std::ranges::nth_element(window, middle);
        return *middle;
      });
  return absl::OkStatus();
}

absl::Status RunConvolve(const vision::Convolve& op, const Call& call) {
  const Tensor& first = call.inputs[vision::Convolve::kCoefficients];
  const WindowSum sum =
      op.kind == vision::Convolve::Kind::kWhole
          ? WindowSum(first.elements<float>(), first.shape()[1])
          : WindowSum(first.elements<float>(),
                      call.inputs[vision::Convolve::kHorizontal].elements<float>());
  sum.Apply(call.inputs[0], op.border, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddVisionFilter(Implementations& implementations) {
  AddEach(implementations, {"ai.sennit.vision.Box", "ai.sennit.vision.Gaussian"}, RunBlur);
  implementations.Add("ai.sennit.vision.GaussianPyramid", RunGaussianPyramid);
  AddEach(implementations,
          {"ai.sennit.vision.Median", "ai.sennit.vision.Erode", "ai.sennit.vision.Dilate",
           "ai.sennit.vision.NonLinearFilter"},
          RunRankFilter);
  AddEach(implementations, {"ai.sennit.vision.Convolve", "ai.sennit.vision.ConvolveSeparable"},
          RunConvolve);
}

}  // namespace sennit::reference

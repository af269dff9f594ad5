#include "compute/reference/vision/window_sum.h"

#include <cmath>
#include <limits>

namespace sennit::reference {

WindowSum::WindowSum(std::span<const float> vertical, std::span<const float> horizontal)
    : width_(std::ssize(horizontal)) {
  for (const double down : vertical) {
    for (const double across : horizontal) weights_.push_back(down * across);
  }
}

double WindowSum::At(const ImageView<uint8_t>& input, int64_t image, int64_t y, int64_t x,
                     int64_t channel, vision::Border border) const {
  const int64_t height = std::ssize(weights_) / width_;
  double sum = 0;
  for (int64_t i = 0; i < height; ++i) {
    for (int64_t j = 0; j < width_; ++j) {
      sum += weights_[(i * width_) + j] *
             input.at(image, y + i - (height / 2), x + j - (width_ / 2), channel, border);
    }
  }
  return sum;
}

void WindowSum::Apply(const Tensor& input, vision::Border border, const Tensor& output) const {
  const ImageView<uint8_t> pixels(input);
  const auto fill = [&]<typename T>(T /*type*/) {
    ImageView<T>(output).Fill([&](int64_t image, int64_t y, int64_t x, int64_t channel) {
      const double sum = At(pixels, image, y, x, channel, border);
      return std::clamp<double>(std::isnan(sum) ? 0 : std::nearbyint(sum),
                                std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    });
  };
  if (output.type() == DataType::kUint8) return fill(uint8_t{});
  if (output.type() == DataType::kInt16) return fill(int16_t{});
  fill(int32_t{});
}

}  // namespace sennit::reference

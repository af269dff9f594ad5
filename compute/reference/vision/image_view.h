// The pixels of an image tensor, by position.
#pragma once

#include "graph/ops/vision/image.h"

namespace sennit::reference {

template <typename T>
struct ImageView : vision::ImageShape {
  explicit ImageView(const Tensor& tensor)
      : ImageShape(tensor.shape()), elements(tensor.elements<T>()) {}

  T& at(int64_t image, int64_t y, int64_t x, int64_t channel) const {
    return elements[(((((image * height) + y) * width) + x) * channels) + channel];
  }

  // `y` and `x` may lie outside.
  T at(int64_t image, int64_t y, int64_t x, int64_t channel, vision::Border border) const {
    const int64_t row = border.Source(y, height);
    const int64_t column = border.Source(x, width);
    return row < 0 || column < 0 ? static_cast<T>(border.value) : at(image, row, column, channel);
  }

  // Sets every element to `value(image, y, x, channel)`.
  void Fill(const auto& value) const {
    auto element = elements.begin();
    for (int64_t image = 0; image < images; ++image) {
      for (int64_t y = 0; y < height; ++y) {
        for (int64_t x = 0; x < width; ++x) {
          for (int64_t channel = 0; channel < channels; ++channel) {
            *element++ = static_cast<T>(value(image, y, x, channel));
          }
        }
      }
    }
  }

  std::span<T> elements;
};

}  // namespace sennit::reference

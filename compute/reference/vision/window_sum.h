// The weighted sums that filters and gradients are made of.
#pragma once

#include "compute/reference/vision/image_view.h"

namespace sennit::reference {

// The weights of a window, whose middle lies on the pixel.
class WindowSum {
 public:
  WindowSum(std::span<const float> weights, int64_t width)
      : weights_(weights.begin(), weights.end()), width_(width) {}
  WindowSum(std::span<const float> vertical, std::span<const float> horizontal);

  double At(const ImageView<uint8_t>& input, int64_t image, int64_t y, int64_t x, int64_t channel,
            vision::Border border) const;
  // Into an integer tensor of the input's shape: rounded half to even and saturated. A NaN gives 0.
  void Apply(const Tensor& input, vision::Border border, const Tensor& output) const;

 private:
  std::vector<double> weights_;
  int64_t width_;
};

}  // namespace sennit::reference

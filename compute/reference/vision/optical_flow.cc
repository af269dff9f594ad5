#include <cmath>

#include "compute/reference/vision/feature.h"
#include "compute/reference/vision/image_view.h"
#include "compute/reference/vision/lucas_kanade.h"

namespace sennit::reference {
namespace {

// A function of (y, x), interpolated at a row and column of a window.
double SampleWindow(FlowVector corner, int64_t row, int64_t column, const auto& pixel) {
  const int64_t y = static_cast<int64_t>(std::floor(corner.y)) + row;
  const int64_t x = static_cast<int64_t>(std::floor(corner.x)) + column;
  const double down = corner.y - std::floor(corner.y);
  const double across = corner.x - std::floor(corner.x);
  return ((1 - down) * (((1 - across) * pixel(y, x)) + (across * pixel(y, x + 1)))) +
         (down * (((1 - across) * pixel(y + 1, x)) + (across * pixel(y + 1, x + 1))));
}

// The previous and the next images of each level.
using FlowFrames = std::vector<std::array<Tensor, 2>>;

class PlainFlowWindow final : public FlowWindow {
 public:
  PlainFlowWindow(int64_t size, const FlowFrames& frames, int64_t image)
      : size_(size), frames_(frames), image_(image), samples_(size * size) {}

  FlowMoments Place(size_t level, FlowVector corner) override {
    level_ = level;
    const ImageView<uint8_t> in(frames_[level][0]);
    const auto pixel = [&](int64_t y, int64_t x) {
      return in.at(image_, y, x, 0, vision::kFeatureBorder);
    };
    // Scharr's, in the direction (down, across).
    const auto gradient = [&](int64_t down, int64_t across) {
      return [&, down, across](int64_t y, int64_t x) {
        if (y < 0 || x < 0 || y >= in.height || x >= in.width) return 0.0;
        const auto rise = [&](int64_t aside) {
          return pixel(y + (aside * across) + down, x + (aside * down) + across) -
                 pixel(y + (aside * across) - down, x + (aside * down) - across);
        };
        return ((3 * rise(-1)) + (10 * rise(0)) + (3 * rise(1))) / 32.0;
      };
    };
    std::array<double, 3> sums{};
    for (int64_t i = 0; i < size_ * size_; ++i) {
      const double dx = SampleWindow(corner, i / size_, i % size_, gradient(0, 1));
      const double dy = SampleWindow(corner, i / size_, i % size_, gradient(1, 0));
      samples_[i] = {SampleWindow(corner, i / size_, i % size_, pixel), dx, dy};
      sums = {sums[0] + (dx * dx), sums[1] + (dx * dy), sums[2] + (dy * dy)};
    }
    return {static_cast<float>(sums[0]), static_cast<float>(sums[1]), static_cast<float>(sums[2])};
  }

  FlowVector Mismatch(FlowVector corner) override {
    const ImageView<uint8_t> in(frames_[level_][1]);
    const auto pixel = [&](int64_t y, int64_t x) {
      return in.at(image_, y, x, 0, vision::kFeatureBorder);
    };
    double x = 0;
    double y = 0;
    for (int64_t i = 0; i < size_ * size_; ++i) {
      const double excess = SampleWindow(corner, i / size_, i % size_, pixel) - samples_[i].value;
      x += excess * samples_[i].dx;
      y += excess * samples_[i].dy;
    }
    return {static_cast<float>(x), static_cast<float>(y)};
  }

 private:
  struct Sample {
    double value;
    double dx;
    double dy;
  };

  int64_t size_;
  const FlowFrames& frames_;
  int64_t image_;
  size_t level_ = 0;
  std::vector<Sample> samples_;
};

absl::StatusOr<Tensor> HalveFrame(const Tensor& frame, const vision::ImageShape& half) {
  constexpr std::array kTaps = {1, 4, 6, 4, 1};
  SENNIT_ASSIGN_OR_RETURN(
      Tensor halved, Tensor::Allocate(DataType::kUint8, {half.images, half.height, half.width, 1}));
  const ImageView<uint8_t> in(frame);
  ImageView<uint8_t>(halved).Fill([&](int64_t image, int64_t y, int64_t x, int64_t /*channel*/) {
    int sum = 128;
    for (int i = 0; i < 25; ++i) {
      sum += kTaps[i / 5] * kTaps[i % 5] *
             in.at(image, (2 * y) + (i / 5) - 2, (2 * x) + (i % 5) - 2, 0, vision::kFeatureBorder);
    }
    return sum / 256;
  });
  return halved;
}

absl::Status RunOpticalFlow(const vision::OpticalFlow& op, const Call& call) {
  const std::vector<vision::ImageShape> pyramid =
      op.Pyramid(vision::ImageShape(call.inputs[0].shape()));
  FlowFrames frames(pyramid.size());
  for (size_t level = 0; level < pyramid.size(); ++level) {
    for (size_t frame = 0; frame < 2; ++frame) {
      if (level == 0 || op.has_pyramids) {
        frames[level][frame] = call.inputs[vision::OpticalFlow::PreviousInput(level) + frame];
        continue;
      }
      SENNIT_ASSIGN_OR_RETURN(frames[level][frame],
                              HalveFrame(frames[level - 1][frame], pyramid[level]));
    }
  }
  const Tensor& points = call.inputs[vision::OpticalFlow::kPoints];
  const std::span<uint8_t> found = call.outputs[1].elements<uint8_t>();
  for (int64_t i = 0; i < std::ssize(found); ++i) {
    PlainFlowWindow window(op.size, frames, i / points.shape()[1]);
    found[i] =
        static_cast<uint8_t>(TrackPoint(op, pyramid, window, &points.elements<float>()[2 * i],
                                        &call.outputs[0].elements<float>()[2 * i]));
  }
  return absl::OkStatus();
}

}  // namespace

void AddVisionFlow(Implementations& implementations) {
  implementations.Add("ai.sennit.vision.OpticalFlow", RunOpticalFlow);
  implementations.Add(vision::kTrackPointsName, RunOpticalFlow);
}

}  // namespace sennit::reference

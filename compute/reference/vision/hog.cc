#include <cmath>
#include <numbers>
#include <numeric>

#include "compute/reference/vision/feature.h"
#include "compute/reference/vision/image_view.h"

namespace sennit::reference {
namespace {

// One image on one level, and the descriptors of its windows.
class HogImage {
 public:
  HogImage(const vision::Hog& op, const ImageView<uint8_t>& in, int64_t image,
           const vision::HogLevel& level)
      : op_(op), level_(level), channels_(in.channels), weights_(op.CellWeights()) {
    Shrink(in, image);
    for (int64_t y = 0; y < level.height; ++y) {
      for (int64_t x = 0; x < level.width; ++x) votes_.push_back(VoteOf(y, x));
    }
    for (int64_t row = 0; row < level.grid_rows; ++row) {
      for (int64_t column = 0; column < level.grid_columns; ++column) {
        blocks_.push_back(Block(row * op.grid_step(), column * op.grid_step()));
      }
    }
  }

  std::vector<double> Descriptor(int64_t window) const {
    const int64_t top = window / level_.columns * op_.window_stride;
    const int64_t left = window % level_.columns * op_.window_stride;
    const int64_t step = op_.grid_step();
    std::vector<double> descriptor;
    for (int64_t across = 0; across < op_.blocks_across(); ++across) {
      for (int64_t down = 0; down < op_.blocks_down(); ++down) {
        const int64_t row = (top + (down * op_.block_stride)) / step;
        const int64_t column = (left + (across * op_.block_stride)) / step;
        const std::vector<double>& block = blocks_[(row * level_.grid_columns) + column];
        descriptor.insert(descriptor.end(), block.begin(), block.end());
      }
    }
    return descriptor;
  }

 private:
  // A gradient's magnitude, shared between the two nearest bins.
  using Vote = std::array<std::pair<int64_t, double>, 2>;

  void Shrink(const ImageView<uint8_t>& in, int64_t image) {
    const std::vector<vision::HogTap> columns = vision::HogTaps(in.width, level_.width);
    for (const auto [y, down] : vision::HogTaps(in.height, level_.height)) {
      for (const vision::HogTap tap : columns) {
        for (int64_t channel = 0; channel < channels_; ++channel) {
          const auto blend = [&](int64_t row) {
            return (in.at(image, row, tap.first, channel) * (256 - tap.weight)) +
                   (in.at(image, row, tap.first + 1, channel) * tap.weight);
          };
          const auto pixel =
              static_cast<float>(((blend(y) * (256 - down)) + (blend(y + 1) * down) + 32768) >> 16);
          pixels_.push_back(op_.gamma ? std::sqrt(pixel) : pixel);
        }
      }
    }
  }

  Vote VoteOf(int64_t y, int64_t x) const {
    double dx = 0;
    double dy = 0;
    float best = 0;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const auto at = [&](int down, int across) {
        const int64_t row = vision::kFeatureBorder.Source(y + down, level_.height);
        const int64_t column = vision::kFeatureBorder.Source(x + across, level_.width);
        return pixels_[(((row * level_.width) + column) * channels_) + channel];
      };
      const float across = at(0, 1) - at(0, -1);
      const float down = at(1, 0) - at(-1, 0);
      // Rounding often decides between channels, so every backend rounds as OpenCV does: each
      // square alone. A plain product could be fused with the sum.
      const float square = std::fma(across, across, 0.0F) + std::fma(down, down, 0.0F);
      if (square > best) {
        best = square;
        dx = across;
        dy = down;
      }
    }
    // Two half turns on, so that it is positive.
    const double position =
        (((std::atan2(dy, dx) / std::numbers::pi) + 2) * static_cast<double>(op_.bins)) - 0.5;
    const auto bin = static_cast<int64_t>(position);
    const double magnitude = std::sqrt((dx * dx) + (dy * dy));
    const double upper = magnitude * (position - std::floor(position));
    return {{{bin % op_.bins, magnitude - upper}, {(bin + 1) % op_.bins, upper}}};
  }

  std::vector<double> Block(int64_t top, int64_t left) const {
    const int64_t size = op_.block_size;
    const int64_t cells = op_.cells();
    std::vector<double> block(op_.block_length());
    for (int64_t cell = 0; cell < cells * cells; ++cell) {
      const float* across = &weights_[cell / cells * size];
      const float* down = &weights_[cell % cells * size];
      for (int64_t i = 0; i < size; ++i) {
        for (int64_t j = 0; j < size; ++j) {
          for (const auto& [bin, vote] : votes_[((top + i) * level_.width) + left + j]) {
            block[(cell * op_.bins) + bin] += vote * down[i] * across[j];
          }
        }
      }
    }
    const auto normalise = [&](double damping, double most) {
      const double norm =
          std::sqrt(std::inner_product(block.begin(), block.end(), block.begin(), 0.0));
      for (double& value : block) value = std::min(value / (norm + damping), most);
    };
    normalise(0.1 * static_cast<double>(block.size()), 0.2);
    normalise(1e-3, 1);
    return block;
  }

  const vision::Hog& op_;
  vision::HogLevel level_;
  int64_t channels_;
  std::vector<float> weights_;
  std::vector<float> pixels_;
  std::vector<Vote> votes_;
  std::vector<std::vector<double>> blocks_;
};

// Visits the descriptor of each window of each level of each image.
void ForEachDescriptor(const vision::Hog& op, const ImageView<uint8_t>& in, const auto& visit) {
  for (int64_t image = 0; image < in.images; ++image) {
    for (const vision::HogLevel& level : op.Levels(in.height, in.width)) {
      const HogImage hog(op, in, image, level);
      for (int64_t window = 0; window < level.windows(); ++window) visit(hog.Descriptor(window));
    }
  }
}

absl::Status RunHogDescriptor(const vision::HogDescriptor& op, const Call& call) {
  float* out = call.outputs[0].elements<float>().data();
  ForEachDescriptor(op, ImageView<uint8_t>(call.inputs[0]),
                    [&](std::span<const double> descriptor) {
                      for (const double value : descriptor) *out++ = static_cast<float>(value);
                    });
  return absl::OkStatus();
}

absl::Status RunHogDetect(const vision::HogDetect& op, const Call& call) {
  const ImageView<uint8_t> in(call.inputs[op.image_input()]);
  const std::vector<vision::HogLevel> levels = op.Levels(in.height, in.width);
  const int64_t windows = vision::CountWindows(levels);
  SENNIT_ASSIGN_OR_RETURN(const Tensor tensor,
                          StageScores(op.stage, call, DataType::kFloat32, {in.images, windows}));
  const std::span<float> scores = tensor.elements<float>();
  if (op.stage != vision::DetectorStage::kSelection) {
    const std::span<float> weights = call.inputs[1].elements<float>();
    const double bias = std::ssize(weights) > op.length() ? weights.back() : 0;
    auto score = scores.begin();
    ForEachDescriptor(op, in, [&](std::span<const double> descriptor) {
      *score++ = static_cast<float>(
          std::inner_product(descriptor.begin(), descriptor.end(), weights.begin(), bias));
    });
  }
  if (op.stage == vision::DetectorStage::kScoring) return absl::OkStatus();
  std::vector<int64_t> hits(windows);
  std::vector<Detection> groups(vision::HogDetect::kMaxHits);
  for (int64_t image = 0; image < in.images; ++image) {
    ListDetections(op, levels, scores.subspan(image * windows, windows), hits.data(), groups.data(),
                   image, ListsOf<int32_t>(call));
  }
  return absl::OkStatus();
}

}  // namespace

void AddVisionHog(Implementations& implementations) {
  implementations.Add("ai.sennit.vision.HogDescriptor", RunHogDescriptor);
  AddStages(implementations, vision::kHogDetectNames, RunHogDetect);
}

}  // namespace sennit::reference

// FAST and Harris corners.
#include "compute/reference/vision/feature.h"

#include <cmath>

#include "compute/reference/vision/families.h"
#include "compute/reference/vision/image_view.h"

namespace sennit::reference {
namespace {

// The largest threshold at which a pixel is a corner, or 0 if that is below the operator's.
uint8_t CornerScore(const vision::FastCorners& op, const ImageView<uint8_t>& in, int64_t image,
                    int64_t y, int64_t x) {
  // The circle's rows. Its columns are the same, a quarter turn on.
  constexpr std::array kCircle = {0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1};
  if (y < 3 || x < 3 || y + 3 >= in.height || x + 3 >= in.width) return 0;
  std::array<int, 32> two_turns{};
  for (size_t i = 0; i < 16; ++i) {
    two_turns[i] = two_turns[i + 16] =
        in.at(image, y + kCircle[i], x + kCircle[(i + 4) % 16], 0) - in.at(image, y, x, 0);
  }
  int contrast = 0;
  for (size_t start = 0; start < 16; ++start) {
    const std::span arc = std::span(two_turns).subspan(start, 9);
    contrast = std::max({contrast, std::ranges::min(arc), -std::ranges::max(arc)});
  }
  return contrast > op.threshold ? contrast - 1 : 0;
}

float CornerScore(const vision::HarrisCorners& op, const ImageView<uint8_t>& in, int64_t image,
                  int64_t y, int64_t x) {
  constexpr vision::Border kBorder = vision::kFeatureBorder;
  std::array<int32_t, 3> sums{};
  for (int64_t i = 0; i < op.block_size; ++i) {
    for (int64_t j = 0; j < op.block_size; ++j) {
      const int64_t row = kBorder.Source(y + i - (op.block_size / 2), in.height);
      const int64_t column = kBorder.Source(x + j - (op.block_size / 2), in.width);
      const auto at = [&](int down, int across) {
        return in.at(image, row + down, column + across, 0, kBorder);
      };
      const int dx = at(-1, 1) - at(-1, -1) + (2 * (at(0, 1) - at(0, -1))) + at(1, 1) - at(1, -1);
      const int dy = at(1, -1) - at(-1, -1) + (2 * (at(1, 0) - at(-1, 0))) + at(1, 1) - at(-1, 1);
      sums = {sums[0] + (dx * dx), sums[1] + (dx * dy), sums[2] + (dy * dy)};
    }
  }
  // Every backend rounds just so, and therefore ranks the corners alike.
  const auto xx = static_cast<float>(sums[0]);
  const auto xy = static_cast<float>(sums[1]);
  const auto yy = static_cast<float>(sums[2]);
  return std::fma(-op.k * (xx + yy), xx + yy, std::fma(xx, yy, -xy * xy)) * op.scale();
}

// The corners of an image of scores, away from its edge: those above `least` for which
// `survives(score, neighbour)` holds all round.
template <typename T>
std::vector<uint64_t> FindPeaks(const ImageView<T>& scores, int64_t image, float least,
                                const auto& survives) {
  std::vector<uint64_t> keys;
  for (int64_t y = 1; y + 1 < scores.height; ++y) {
    for (int64_t x = 1; x + 1 < scores.width; ++x) {
      const float score = scores.at(image, y, x, 0);
      bool peak = score > least;
      for (int i = 0; i < 9 && peak; ++i) {
        peak = i == 4 || survives(score, scores.at(image, y + (i / 3) - 1, x + (i % 3) - 1, 0));
      }
      if (peak) keys.push_back(CornerKey(score, y, x));
    }
  }
  return keys;
}

std::vector<uint64_t> FindCorners(const vision::FastCorners& op, const ImageView<uint8_t>& scores,
                                  int64_t image) {
  return FindPeaks(scores, image, 0,
                   [&](float score, float neighbour) { return !op.suppress || score > neighbour; });
}

std::vector<uint64_t> FindCorners(const vision::HarrisCorners& op, const ImageView<float>& scores,
                                  int64_t image) {
  const int64_t size = scores.image_elements();
  float best = 0;
  for (const float score : scores.elements.subspan(image * size, size))
    best = std::max(best, score);
  return FindPeaks(scores, image, best * op.quality, std::greater_equal());
}

template <typename Op, typename Score>
absl::Status RunCorners(const Op& op, const Call& call) {
  SENNIT_ASSIGN_OR_RETURN(const Tensor map,
                          StageScores(op.stage, call, DataTypeOf<Score>(), call.inputs[0].shape()));
  const ImageView<Score> scores(map);
  if (op.stage != vision::DetectorStage::kSelection) {
    const ImageView<uint8_t> in(call.inputs[0]);
    scores.Fill([&](int64_t image, int64_t y, int64_t x, int64_t /*channel*/) {
      return CornerScore(op, in, image, y, x);
    });
  }
  if (op.stage == vision::DetectorStage::kScoring) return absl::OkStatus();
  std::vector<uint8_t> crowded(scores.image_elements());
  for (int64_t image = 0; image < scores.images; ++image) {
    std::vector<uint64_t> keys = FindCorners(op, scores, image);
    ListCorners(op, scores, keys, crowded.data(), image, ListsOf<float>(call));
  }
  return absl::OkStatus();
}

}  // namespace

void AddVisionFeature(Implementations& implementations) {
  AddStages(implementations, vision::kFastNames, RunCorners<vision::FastCorners, uint8_t>);
  AddStages(implementations, vision::kHarrisNames, RunCorners<vision::HarrisCorners, float>);
  AddVisionHog(implementations);
  AddVisionFlow(implementations);
}

}  // namespace sennit::reference

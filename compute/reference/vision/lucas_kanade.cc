#include "compute/reference/vision/lucas_kanade.h"

#include <cmath>

namespace sennit::reference {
namespace {

// OpenCV's thresholds, in our units.
constexpr float kEigenvalueUnit = 1024;
constexpr float kLeastDeterminant = 0.125F;
// Two steps that cancel to within this straddle the answer.
constexpr float kOscillation = 0.01F;

// False for a NaN.
bool IsWithin(FlowVector point, float margin, const vision::ImageShape& image) {
  return point.x >= -margin && point.x < static_cast<float>(image.width) && point.y >= -margin &&
         point.y < static_cast<float>(image.height);
}

// Moves `corner` to where the next image matches the window. False if the window has too little
// texture, or leaves the image.
bool RefineCorner(const vision::OpticalFlow& op, const vision::ImageShape& image,
                  FlowWindow& window, FlowMoments moments, FlowVector& corner) {
  const auto [xx, xy, yy] = moments;
  const auto size = static_cast<float>(op.size);
  const float determinant = (xx * yy) - (xy * xy);
  const float eigenvalue = (xx + yy - std::sqrt(((xx - yy) * (xx - yy)) + (4 * xy * xy))) / 2;
  if (eigenvalue < op.min_eigenvalue * kEigenvalueUnit * size * size) return false;
  if (determinant < kLeastDeterminant) return false;

  FlowVector last = {};
  for (int64_t i = 0; i < op.iterations && IsWithin(corner, size, image); ++i) {
    const FlowVector error = window.Mismatch(corner);
    const FlowVector step = {((xy * error.y) - (yy * error.x)) / determinant,
                             ((xy * error.x) - (xx * error.y)) / determinant};
    const bool settled = (step.x * step.x) + (step.y * step.y) <= op.epsilon * op.epsilon;
    const bool swung = i > 0 && std::abs(step.x + last.x) < kOscillation &&
                       std::abs(step.y + last.y) < kOscillation;
    const float share = swung && !settled ? 0.5F : 1;
    corner = {corner.x + (share * step.x), corner.y + (share * step.y)};
    if (settled || swung) break;
    last = step;
  }
  return IsWithin(corner, size, image);
}

}  // namespace

bool TrackPoint(const vision::OpticalFlow& op, std::span<const vision::ImageShape> pyramid,
                FlowWindow& window, const float* point, float* moved) {
  moved[0] = moved[1] = vision::kNoPoint;
  if (!IsWithin({point[0], point[1]}, 0, pyramid[0])) return false;
  const float half = static_cast<float>(op.size - 1) / 2;
  FlowVector guess = {};
  bool found = false;
  for (size_t level = pyramid.size(); level-- > 0;) {
    const auto shrink = static_cast<float>(1 << level);
    const FlowVector start = {(point[0] / shrink) - half, (point[1] / shrink) - half};
    FlowVector corner = {(2 * guess.x) - half, (2 * guess.y) - half};
    if (level + 1 == pyramid.size()) corner = start;
    // A coarse level that fails only leaves the next a worse guess.
    found = RefineCorner(op, pyramid[level], window, window.Place(level, start), corner);
    guess = {corner.x + half, corner.y + half};
  }
  if (!found) return false;
  moved[0] = guess.x;
  moved[1] = guess.y;
  return true;
}

}  // namespace sennit::reference

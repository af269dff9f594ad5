#include "compute/image/taps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sennit::image {
namespace {

using vision::Interpolation;

// Sets `shares` to what consecutive source pixels give to a scaled one, in any unit, and returns
// the first of them.
int64_t FindShares(Interpolation interpolation, const vision::AxisFit& axis, int64_t position,
                   std::vector<double>& shares) {
  const auto source = static_cast<double>(axis.source);
  const auto scaled = static_cast<double>(axis.scaled);
  shares.clear();
  if (interpolation == Interpolation::kNearest) {
    shares.push_back(1);
    // OpenCV's choice, which can be one less than the exact quotient.
    return static_cast<int64_t>(static_cast<double>(position) * (1 / (scaled / source)));
  }
  if (interpolation == Interpolation::kArea) {
    const int64_t begin = position * axis.source;
    const int64_t end = begin + axis.source;
    for (int64_t i = begin / axis.scaled; i * axis.scaled < end; ++i) {
      shares.push_back(static_cast<double>(std::min(end, (i + 1) * axis.scaled) -
                                           std::max(begin, i * axis.scaled)));
    }
    return begin / axis.scaled;
  }
  const double step = source / scaled;
  const double radius = interpolation == Interpolation::kAntialiased ? std::max(step, 1.0) : 1;
  const double centre = (static_cast<double>(position) + 0.5) * step - 0.5;
  const int64_t first = std::max<int64_t>(0, std::llrint(std::floor(centre - radius)) + 1);
  for (int64_t i = first; i < axis.source && static_cast<double>(i) < centre + radius; ++i) {
    shares.push_back(std::max(0.0, 1 - std::abs(static_cast<double>(i) - centre) / radius));
  }
  return first;
}

Taps MakeTaps(Interpolation interpolation, const vision::AxisFit& axis, uint32_t rounding) {
  Taps taps{.rounding = rounding};
  std::vector<double> shares;
  for (int64_t i = 0; i < axis.count; ++i) {
    FindShares(interpolation, axis, axis.first + i, shares);
    taps.count = std::max<int64_t>(taps.count, std::ssize(shares));
  }
  taps.weights.resize(axis.count * taps.count);
  for (int64_t i = 0; i < axis.count; ++i) {
    const int64_t start = FindShares(interpolation, axis, axis.first + i, shares);
    const int64_t first = std::min(start, axis.source - taps.count);
    taps.first.push_back(static_cast<int32_t>(first));
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    uint32_t* weight = &taps.weights[i * taps.count + start - first];
    for (const double share : shares) {
      *weight++ = static_cast<uint32_t>(std::lround(share / total * (1 << Taps::kBits)));
    }
  }
  taps.coarse = std::ranges::all_of(taps.weights, [](uint32_t weight) {
    return weight % (1U << (Taps::kBits - Taps::kCoarseBits)) == 0;
  });
  return taps;
}

constexpr uint32_t kHalfUp = 1U << (Taps::kBits - 1);

}  // namespace

// Pillow rounds halves up in both passes. Elsewhere the first rounds them down, or halving an image
// would brighten it.
ScalingTaps::ScalingTaps(const vision::Framing& framing, int64_t source_height,
                         int64_t source_width)
    : fit(framing.Fit(source_height, source_width)),
      across(
          MakeTaps(framing.interpolation, fit.columns,
                   framing.interpolation == Interpolation::kAntialiased ? kHalfUp : kHalfUp - 1)),
      down(MakeTaps(framing.interpolation, fit.rows, kHalfUp)) {}

}  // namespace sennit::image

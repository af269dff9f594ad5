// A window of optical flow is too narrow for loops over its rows. These run over it as one flat
// array, and gradients of 0 cancel what lies between the rows.
#pragma once

#include "compute/cpu/simd/vision/feature/hog.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::feature {

inline void WidenPatch(const uint8_t* pixels, size_t stride, size_t rows, size_t pitch,
                       float* patch) {
  constexpr hn::CappedTag<float, 8> kWide;
  constexpr hn::Rebind<int32_t, decltype(kWide)> kInts;
  constexpr hn::Rebind<uint8_t, decltype(kWide)> kBytes;
  for (size_t y = 0; y < rows; ++y, pixels += stride, patch += pitch) {
    for (size_t x = 0; x < pitch; x += hn::Lanes(kWide)) {
      const auto ints = hn::PromoteTo(kInts, hn::LoadU(kBytes, pixels + x));
      hn::StoreU(hn::ConvertTo(kWide, ints), kWide, patch + x);
    }
  }
}

inline void Scharr(const float* patch, const FlowPlanes& window) {
  const auto [mask, values, dx, dy, pitch, count] = window;
  for (size_t i = 0; i < count + pitch; i += kLanes) {
    const float* above = patch + i;
    const float* row = above + pitch;
    const float* below = row + pitch;
    const Vec falling = Whole::Load(below + 2) - Whole::Load(above);
    const Vec rising = Whole::Load(above + 2) - Whole::Load(below);
    const Vec across = (Whole::Load(row + 2) - Whole::Load(row)) * Splat(10.0F / 32);
    const Vec down = (Whole::Load(below + 1) - Whole::Load(above + 1)) * Splat(10.0F / 32);
    Whole::Store(hn::MulAdd(falling + rising, Splat(3.0F / 32), across), dx + i);
    Whole::Store(hn::MulAdd(falling - rising, Splat(3.0F / 32), down), dy + i);
  }
}

HWY_INLINE Vec Mix(Vec from, Vec to, float share) {
  return hn::MulAdd(to - from, Splat(share), from);
}

HWY_INLINE Vec Interpolate(const float* at, size_t pitch, FlowPhase phase) {
  return Mix(Mix(Whole::Load(at), Whole::Load(at + 1), phase.x),
             Mix(Whole::Load(at + pitch), Whole::Load(at + pitch + 1), phase.x), phase.y);
}

inline void PlaceWindow(const float* patch, FlowPhase phase, const FlowPlanes& window,
                        float* moments) {
  const auto [mask, values, dx, dy, pitch, count] = window;
  Vec xx = Splat(0);
  Vec xy = Splat(0);
  Vec yy = Splat(0);
  for (size_t i = 0; i < count; i += kLanes) {
    const Vec across = Interpolate(dx + i, pitch, phase) * Whole::Load(mask + i);
    const Vec down = Interpolate(dy + i, pitch, phase) * Whole::Load(mask + i);
    Whole::Store(Interpolate(patch + pitch + 1 + i, pitch, phase), values + i);
    Whole::Store(across, dx + i);
    Whole::Store(down, dy + i);
    xx = hn::MulAdd(across, across, xx);
    xy = hn::MulAdd(across, down, xy);
    yy = hn::MulAdd(down, down, yy);
  }
  moments[0] = Total(xx);
  moments[1] = Total(xy);
  moments[2] = Total(yy);
}

inline void Mismatch(const float* patch, FlowPhase phase, const FlowPlanes& window, float* sums) {
  Vec x = Splat(0);
  Vec y = Splat(0);
  for (size_t i = 0; i < window.count; i += kLanes) {
    const Vec excess = Interpolate(patch + i, window.pitch, phase) - Whole::Load(window.values + i);
    x = hn::MulAdd(excess, Whole::Load(window.dx + i), x);
    y = hn::MulAdd(excess, Whole::Load(window.dy + i), y);
  }
  sums[0] = Total(x);
  sums[1] = Total(y);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::feature
HWY_AFTER_NAMESPACE();

// Between interleaved pixels and a plane for each channel.
#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/colour/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::colour {

inline constexpr hn::ScalableTag<uint8_t> kSamples;
inline constexpr size_t kSampleLanes = hn::MaxLanes(kSamples);
using Samples = hn::Vec<hn::ScalableTag<uint8_t>>;

template <size_t kChannels>
void SplitChannels(const uint8_t* pixels, size_t count, ChannelPlanes planes) {
  size_t i = 0;
  for (; i + kSampleLanes <= count; i += kSampleLanes) {
    const uint8_t* from = pixels + (i * kChannels);
    Samples v[kChannels];
    if constexpr (kChannels == 1) v[0] = hn::LoadU(kSamples, from);
    if constexpr (kChannels == 2) hn::LoadInterleaved2(kSamples, from, v[0], v[1]);
    if constexpr (kChannels == 3) hn::LoadInterleaved3(kSamples, from, v[0], v[1], v[2]);
    if constexpr (kChannels == 4) hn::LoadInterleaved4(kSamples, from, v[0], v[1], v[2], v[3]);
    SENNIT_UNROLL for (size_t c = 0; c < kChannels; ++c) {
      if (planes[c] != nullptr) hn::StoreU(v[c], kSamples, planes[c] + i);
    }
  }
  for (; i < count; ++i) {
    SENNIT_UNROLL for (size_t c = 0; c < kChannels; ++c) {
      if (planes[c] != nullptr) planes[c][i] = pixels[(i * kChannels) + c];
    }
  }
}

template <size_t kChannels>
void MergeChannels(ConstChannelPlanes planes, size_t count, uint8_t* pixels) {
  size_t i = 0;
  for (; i + kSampleLanes <= count; i += kSampleLanes) {
    uint8_t* to = pixels + (i * kChannels);
    Samples v[kChannels];
    SENNIT_UNROLL for (size_t c = 0; c < kChannels; ++c) v[c] = hn::LoadU(kSamples, planes[c] + i);
    if constexpr (kChannels == 1) hn::StoreU(v[0], kSamples, to);
    if constexpr (kChannels == 2) hn::StoreInterleaved2(v[0], v[1], kSamples, to);
    if constexpr (kChannels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], kSamples, to);
    if constexpr (kChannels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], kSamples, to);
  }
  for (; i < count; ++i) {
    SENNIT_UNROLL for (size_t c = 0; c < kChannels; ++c) pixels[(i * kChannels) + c] = planes[c][i];
  }
}

inline void Split(const uint8_t* pixels, size_t channels, size_t count, ChannelPlanes planes) {
  static constexpr std::array kForms = {SplitChannels<1>, SplitChannels<2>, SplitChannels<3>,
                                        SplitChannels<4>};
  kForms[channels - 1](pixels, count, planes);
}

inline void Merge(ConstChannelPlanes planes, size_t channels, size_t count, uint8_t* pixels) {
  static constexpr std::array kForms = {MergeChannels<1>, MergeChannels<2>, MergeChannels<3>,
                                        MergeChannels<4>};
  kForms[channels - 1](planes, count, pixels);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::colour
HWY_AFTER_NAMESPACE();

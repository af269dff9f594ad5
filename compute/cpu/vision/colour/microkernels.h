// Steps over `count` pixels. Kernels chain them through planes that stay in the first-level cache.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "graph/ops/vision/colour.h"

namespace sennit::cpu {

// One run of samples for each channel.
using ChannelPlanes = std::array<uint8_t*, vision::kMaxChannels>;
using ConstChannelPlanes = std::array<const uint8_t*, vision::kMaxChannels>;

using DepthLoop = void (*)(const void* from, size_t count, vision::Rescaling rescaling, void* to);

struct ColourMicrokernels {
  // Skips a channel whose plane is null.
  void (*split)(const uint8_t* pixels, size_t channels, size_t count, ChannelPlanes planes);
  void (*merge)(ConstChannelPlanes planes, size_t channels, size_t count, uint8_t* pixels);
  // For weights whose results need no saturation.
  void (*weigh)(ConstChannelPlanes rgb, size_t count, vision::ColourWeights weights, uint8_t* to);
  // Every pixel has its own U and V.
  void (*yuv_to_rgb)(ConstChannelPlanes yuv, size_t count, ChannelPlanes rgb);
  DepthLoop (*find_depth_loop)(DataType from, DataType to);
};

}  // namespace sennit::cpu

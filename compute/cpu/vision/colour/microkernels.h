// Loops over `count` pixels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "graph/ops/vision/colour.h"

namespace sennit::cpu {

// One run of samples for each channel.
using ChannelPlanes = std::array<uint8_t*, vision::kMaxChannels>;
using ConstChannelPlanes = std::array<const uint8_t*, vision::kMaxChannels>;

// The weights of each of three results.
using ColourMatrix = std::array<vision::ColourWeights, 3>;

using DepthLoop = void (*)(const void* from, size_t count, vision::Rescaling rescaling, void* to);

struct ColourMicrokernels {
  // Skips a channel whose plane is null.
  void (*split)(const uint8_t* pixels, size_t channels, size_t count, ChannelPlanes planes);
  void (*merge)(ConstChannelPlanes planes, size_t channels, size_t count, uint8_t* pixels);
  void (*swap_red_and_blue)(const uint8_t* from, size_t count, uint8_t* to);
  // The first result for each pixel of three channels. Unless `chroma` is null, it gets the other
  // two, interleaved, for every other pixel.
  void (*encode)(const uint8_t* pixels, size_t count, ColourMatrix matrix, uint8_t* luma,
                 uint8_t* chroma);
  // Two rows, `width` pixels apart, that share their pairs of U and V. All three results must give
  // Y the same weight.
  void (*decode)(const uint8_t* luma, const uint8_t* chroma, size_t count, size_t width,
                 ColourMatrix matrix, uint8_t* pixels);
  DepthLoop (*find_depth_loop)(DataType from, DataType to);
};

}  // namespace sennit::cpu

// Images are taken in tiles: runs of pixels whose channels, once separated into planes, stay in the
// first-level cache. So a microkernel for one channel serves any number of them.
#pragma once

#include "compute/cpu/vision/pixel/microkernels.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {

inline constexpr size_t kTilePixels = 4096;

struct alignas(64) TilePlanes {
  uint8_t* plane(size_t channel) { return &bytes[channel * kTilePixels]; }

  uint8_t bytes[vision::kMaxChannels * kTilePixels];
};

// Calls `visit(image, tile)` for every tile. Its range counts pixels from the start of the batch.
void ParallelTiles(ThreadPool& pool, const vision::ImageShape& shape, const auto& visit) {
  const size_t pixels = shape.height * shape.width;
  const size_t tiles = DivideUp(pixels, kTilePixels);
  const size_t tile_elements = std::min(pixels, kTilePixels) * shape.channels;
  ParallelRanges(pool, shape.images * tiles, tile_elements, [&](Range items) {
    for (size_t item = items.begin; item < items.end; ++item) {
      const size_t image = item / tiles;
      const size_t first = (image * pixels) + (item % tiles * kTilePixels);
      visit(image, Range{first, std::min(first + kTilePixels, (image + 1) * pixels)});
    }
  });
}

// Calls `visit(channel, plane)` for each channel of a tile of `pixels`.
void ForEachPlane(const PixelMicrokernels& isa, const uint8_t* pixels, size_t channels, Range tile,
                  const auto& visit) {
  if (channels == 1) return visit(0, pixels + tile.begin);
  TilePlanes planes;
  isa.split(pixels + (tile.begin * channels), tile.size(), channels, planes.bytes, kTilePixels);
  for (size_t channel = 0; channel < channels; ++channel) visit(channel, planes.plane(channel));
}

// Maps a tile through a table for each channel, [channels][256]. The output may be the input.
inline void LookUpPlanes(const PixelMicrokernels& isa, const uint8_t* tables, const uint8_t* input,
                         size_t channels, Range tile, uint8_t* output) {
  if (channels == 1) {
    return isa.look_up(tables, input + tile.begin, tile.size(), output + tile.begin);
  }
  TilePlanes mapped;
  ForEachPlane(isa, input, channels, tile, [&](size_t channel, const uint8_t* plane) {
    isa.look_up(tables + (channel * vision::kByteLevels), plane, tile.size(),
                mapped.plane(channel));
  });
  isa.merge(mapped.bytes, kTilePixels, tile.size(), channels, output + (tile.begin * channels));
}

}  // namespace sennit::cpu

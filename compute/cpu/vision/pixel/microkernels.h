// Loops over runs of bytes. Those that treat channels apart take planes; see planes.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/ops/vision/pixel.h"

namespace sennit::cpu {

// Any threshold: a level becomes (level & keep) | set, by the side of `threshold` that it is on.
struct LevelSplit {
  struct Side {
    uint8_t keep;
    uint8_t set;
  };

  uint8_t threshold;
  Side above;
  Side others;
};

struct PixelMicrokernels {
  // Between `count` pixels of 2 to 4 channels and as many planes, `stride` bytes apart.
  void (*split)(const uint8_t* pixels, size_t count, size_t channels, uint8_t* planes,
                size_t stride);
  void (*merge)(const uint8_t* planes, size_t stride, size_t count, size_t channels,
                uint8_t* pixels);

  // In these three the output may be an input.
  void (*combine)(const vision::PixelArithmetic& op, const uint8_t* a, const uint8_t* b,
                  size_t count, uint8_t* output);
  void (*threshold)(LevelSplit split, const uint8_t* input, size_t count, uint8_t* output);
  void (*look_up)(const uint8_t* table, const uint8_t* input, size_t count, uint8_t* output);

  // Clears `mask` where `input` is outside [least, greatest].
  void (*keep_range)(uint8_t least, uint8_t greatest, const uint8_t* input, size_t count,
                     uint8_t* mask);
  void (*polar)(vision::Polar::Measure measure, const int16_t* x, const int16_t* y, size_t count,
                float* output);
};

}  // namespace sennit::cpu

#pragma once

#include <cstddef>
#include <cstdint>

namespace sennit::cpu {

struct LevelMoments {
  uint64_t sum = 0;
  uint64_t squares = 0;
};

struct LevelBounds {
  uint8_t least;
  uint8_t greatest;
};

struct StatisticsMicrokernels {
  // These two take at most a tile's plane, and add it to what they are given.
  void (*add_moments)(const uint8_t* plane, size_t count, LevelMoments& moments);
  LevelBounds (*widen_bounds)(const uint8_t* plane, size_t count, LevelBounds bounds);

  // sums[i] += row[i].
  void (*add_row)(const uint8_t* row, size_t count, uint32_t* sums);
  // output[i] = above[i] + row[i] + row[i - channels] + ..., for `count` elements.
  void (*integrate_row)(const uint8_t* row, size_t count, size_t channels, const uint32_t* above,
                        uint32_t* output);
};

}  // namespace sennit::cpu

// DepthToSpace and SpaceToDepth as a Transpose between two reshapes.
#pragma once

#include "graph/ops/arrangement.h"

namespace sennit {

struct ShuffleTranspose {
  // Under which the input is seen.
  Shape shape;
  Ints permutation;
};

inline ShuffleTranspose AsTranspose(const ops::BlockShuffle& op, const Shape& input) {
  const int64_t b = op.block;
  if (!op.to_space) {
    return {{input[0], input[1], input[2] / b, b, input[3] / b, b}, {0, 3, 5, 1, 2, 4}};
  }
  const int64_t channels = input[1] / (b * b);
  if (op.channel_major) return {{input[0], channels, b, b, input[2], input[3]}, {0, 1, 4, 2, 5, 3}};
  return {{input[0], b, b, channels, input[2], input[3]}, {0, 3, 4, 1, 5, 2}};
}

}  // namespace sennit

// How a convolution is cut into Winograd tiles, and whether that pays.
#pragma once

#include <optional>

#include "compute/cpu/kernels/image_window.h"
#include "compute/cpu/winograd/microkernels.h"

namespace sennit::cpu {

// Tiles are numbered row by row through the whole batch. The last of a row or column may be ragged.
struct WinogradTiling {
  WinogradTiling(const ConvProblem& conv, const WinogradTransforms& size, const Microkernels& isa);

  const WinogradTransforms* transforms;
  // Of one image.
  size_t down;
  size_t across;
  size_t tiles;
  // The most tiles that are transformed and multiplied together.
  size_t block_tiles;
};

// The cheapest tiling, or none if the window does not suit Winograd or a plain product is cheaper.
// That product is `rival_speed` times as fast as one in float32.
std::optional<WinogradTiling> ChooseWinogradTiling(const ConvProblem& conv, const Microkernels& isa,
                                                   double rival_speed);

}  // namespace sennit::cpu

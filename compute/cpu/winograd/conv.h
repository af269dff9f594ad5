// Convolution by Winograd's algorithm.
#pragma once

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

// For a channels-last 3x3 convolution of stride 1 with constant weights, where it is the cheaper
// method and is allowed. It would spread a no-data marker over a tile, so raw inputs are left
// alone. Output pixels are `output_stride` floats apart. `rival_speed` is as in
// `ChooseWinogradTiling`.
MaybeKernel CreateWinogradConv(const KernelRequest& request, const Microkernels& isa,
                               size_t output_stride, double rival_speed = 1);

}  // namespace sennit::cpu

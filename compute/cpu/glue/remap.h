// Copying with a table of source positions for each axis, as in Pad and nearest-neighbour Resize.
#pragma once

#include <vector>

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

// Output position i along an axis reads position `sources[axis][i]` of input 0. An empty table
// keeps the axis as it is. At a position of -1 the element is Pad's constant.
std::unique_ptr<Kernel> CreateRemap(const KernelRequest& request, const Microkernels& isa,
                                    std::vector<Ints> sources);

}  // namespace sennit::cpu

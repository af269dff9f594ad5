// Where Pad takes its elements from.
#pragma once

#include "graph/ops/movement.h"

namespace sennit::reference {

// For each output position along an axis, the input position, or -1 for the constant.
Ints PadCoordinates(ops::Pad::Mode mode, int64_t extent, int64_t before, int64_t after);

// The same for every axis, but empty for one that is not padded. `pads` has two for each axis.
std::vector<Ints> PadSources(ops::Pad::Mode mode, const Shape& shape, const Ints& pads);

}  // namespace sennit::reference

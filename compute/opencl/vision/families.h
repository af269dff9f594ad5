// The kernels of the vision operators.
#pragma once

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl {

// The parts of `kVisionFamily`.
extern const Family kColourFamily;
extern const Family kEdgeFamily;
extern const Family kFeatureFamily;
extern const Family kFilterFamily;
extern const Family kPixelFamily;
extern const Family kScalingFamily;
extern const Family kStatisticsFamily;
extern const Family kWarpFamily;

}  // namespace sennit::opencl

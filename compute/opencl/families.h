// The device's kernels. Each family has a folder of the same name.
#pragma once

#include <array>

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl {

extern const Family kTensorCoreFamily;
extern const Family kDirectFamily;
extern const Family kProductFamily;
extern const Family kIntegerFamily;
extern const Family kAttentionFamily;
extern const Family kReductionFamily;
extern const Family kMovementFamily;
extern const Family kElementwiseFamily;
extern const Family kVisionFamily;

// Where several have candidates for a node, the earlier one's are preferred.
inline constexpr std::array kFamilies = {&kTensorCoreFamily, &kDirectFamily,      &kProductFamily,
                                         &kIntegerFamily,    &kAttentionFamily,   &kReductionFamily,
                                         &kMovementFamily,   &kElementwiseFamily, &kVisionFamily};

}  // namespace sennit::opencl

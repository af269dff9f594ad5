#pragma once

#include "compute/opencl/kernel_builder.h"
#include "graph/ops/vision/image.h"

namespace sennit::opencl {

// Maps input 0 into output 0 through `table_count` tables of 256 bytes: 1, C or N * C.
void LaunchLookup(KernelBuilder& builder, const vision::ImageShape& shape, Argument tables,
                  int64_t table_count);

}  // namespace sennit::opencl

// The two launches of a separable filter.
#pragma once

#include "compute/opencl/kernel_builder.h"
#include "graph/ops/vision/image.h"

namespace sennit::opencl {

// Floats on the device.
struct DeviceTaps {
  static DeviceTaps Upload(KernelBuilder& builder, std::span<const float> taps) {
    return {builder.Upload(std::as_bytes(taps)), std::ssize(taps)};
  }

  Argument values;
  int64_t count;
};

struct SeparableFilter {
  // Holds the sums between the launches. It serves any images that are no larger, one at a time.
  static Scratch AddScratch(KernelBuilder& builder, const vision::ImageShape& shape);

  // From bytes to `type`, which is UINT8, INT16 or INT32.
  void Launch(KernelBuilder& builder, const Argument& input, const vision::ImageShape& shape,
              Scratch sums, const Argument& output, DataType type) const;

  DeviceTaps vertical;
  DeviceTaps horizontal;
  vision::Border border;
  // If it is not 0, sums are whole and their quotients are rounded half up.
  int32_t divisor = 0;
  // Between the rows and columns that are kept.
  int64_t step = 1;
};

}  // namespace sennit::opencl

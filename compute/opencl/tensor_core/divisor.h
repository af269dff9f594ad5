// Division by an extent, without the division that GPUs are slow at.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace sennit::opencl::tensor_core {

// For `divide` in divisor.cl. It goes into a kernel with `Argument::Bits`, or as part of a struct.
struct Divisor {
  // 0 counts as 1.
  explicit Divisor(int64_t extent)
      : value(static_cast<int32_t>(std::max<int64_t>(extent, 1))),
        shift(std::bit_width(static_cast<uint32_t>(value - 1))),
        multiplier(static_cast<uint32_t>((uint64_t{1} << (32 + shift)) / value) + 1) {}

  int32_t value;
  uint32_t shift;
  // The low 32 of its 33 bits.
  uint32_t multiplier;
};

}  // namespace sennit::opencl::tensor_core

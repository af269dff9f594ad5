// An 8-bit tensor with one scale and zero point, which may be known only when the kernel runs.
#pragma once

#include <algorithm>

#include "compute/backend.h"
#include "compute/cpu/integer/microkernels.h"
#include "graph/ops/quantised_arithmetic.h"

namespace sennit::cpu {

inline int32_t ByteValue(uint8_t byte, bool is_signed) {
  return is_signed ? (byte ^ kSignBit) - kSignBit : byte;
}

class ByteOperand {
 public:
  // `scale` and `zero_point` number the node's inputs, which may be omitted.
  ByteOperand(DataType type, size_t scale, size_t zero_point, const ops::OutputBounds& bounds = {})
      : scale_(scale), zero_point_(zero_point), format_{.is_signed = type == DataType::kInt8} {
    const ops::IntegerRange range = bounds.For(type);
    format_.low = static_cast<int32_t>(std::min(range.low, range.high));
    format_.high = static_cast<int32_t>(range.high);
  }

  ByteFormat Read(const KernelArgs& args) const {
    ByteFormat format = format_;
    if (const auto* scale = args.input<float>(scale_)) format.scale = *scale;
    if (const auto* zero_point = args.input<uint8_t>(zero_point_)) {
      format.zero_point = ByteValue(*zero_point, format.is_signed);
    }
    return format;
  }

 private:
  size_t scale_;
  size_t zero_point_;
  ByteFormat format_;
};

}  // namespace sennit::cpu

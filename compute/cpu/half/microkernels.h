// Microkernels that multiply 16-bit floats and sum in float32.
//
// Two neighbours along the depth form a pair, which has the size of a float. Counted in pairs, a
// product has the shape of a float32 one, and so shares its tasks, panels, tap lists and tiles.
#pragma once

#include <cstdint>

#include "compute/cpu/microkernels.h"
#include "graph/core/execution_options.h"

namespace sennit::cpu {

// A and B hold pairs. The rest of `GemmBlock` is float32, as ever.
struct HalfBlock : GemmBlock {
  // Added to the sums before the tail. May be null, and may be `narrow_c`.
  const uint16_t* narrow_addend = nullptr;
  // If not null, takes the results in place of `c`.
  uint16_t* narrow_c = nullptr;
  size_t narrow_stride = 0;
};

// All that is needed for one 16-bit type. Conversions round to nearest, ties to even.
struct HalfArithmetic {
  DataType type;
  // Whether the two elements of a column are neighbours in a row of a panel. If not, the row holds
  // the first element of every column, and then the second.
  bool interleaves;

  void (*gemm)(const HalfBlock& block);
  // Converts a dense matrix. Rows of odd length get a zero at the end.
  void (*narrow)(const float* input, size_t rows, size_t columns, uint16_t* output);
};

struct HalfMicrokernels {
  // Either may be null.
  const HalfArithmetic* bf16 = nullptr;
  const HalfArithmetic* f16 = nullptr;
};

// Null if products stay in float32.
inline const HalfArithmetic* FindArithmetic(const Microkernels& isa, Precision precision) {
  if (isa.half == nullptr) return nullptr;
  if (precision == Precision::kBf16) return isa.half->bf16;
  return precision == Precision::kF16 ? isa.half->f16 : nullptr;
}

// Each is built only for its architecture.
extern const HalfArithmetic kAvx512Bf16Arithmetic;
extern const HalfArithmetic kNeonBf16Arithmetic;
extern const HalfArithmetic kNeonF16Arithmetic;

}  // namespace sennit::cpu

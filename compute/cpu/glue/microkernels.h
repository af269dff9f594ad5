// Microkernels for the operators between the heavy ones: copies, element-wise loops, reductions
// and resampling.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "graph/ops/elementwise.h"
#include "graph/ops/reduction.h"

namespace sennit::cpu {

// `count` runs of `bytes` each. Strides count bytes.
struct RunCopy {
  const std::byte* from = nullptr;
  ptrdiff_t from_stride = 0;
  std::byte* to = nullptr;
  size_t to_stride = 0;
  size_t count = 0;
  size_t bytes = 0;
};

// Dense operands of `count` elements each. The output may be an input of the same element size.
struct ElementRun {
  std::array<const void*, 3> inputs = {};
  void* output = nullptr;
  size_t count = 0;
  // The function's parameters, as in `ops::Unary`.
  float alpha = 0;
  float beta = 0;
};
using ElementLoop = void (*)(const ElementRun& run);

// Reduces the rows of each of `matrices` adjacent matrices of `rows` x `stride` elements. Only the
// first `columns` of each row are read, and the outputs are `stride` apart too.
struct ReductionBlock {
  const void* input = nullptr;
  void* output = nullptr;
  size_t matrices = 0;
  size_t rows = 0;
  size_t stride = 0;
  size_t columns = 0;
};
using ReductionLoop = void (*)(const ReductionBlock& block);

// Output row o is the sum of `taps` weighted input rows: see `ops::ResizeTaps`.
struct RowBlend {
  const float* input = nullptr;
  const int64_t* indices = nullptr;
  const float* weights = nullptr;
  size_t taps = 0;
  size_t rows = 0;
  size_t columns = 0;
  float* output = nullptr;
};

struct GlueMicrokernels {
  void (*copy)(const RunCopy& copy);
  // Run i of the dense output is run `indices[i]` of the input.
  void (*gather)(const std::byte* from, const int64_t* indices, size_t count, size_t bytes,
                 std::byte* to);
  // Transposes adjacent matrices of two rows, whose elements have 1 or 4 bytes.
  void (*interleave)(const std::byte* from, size_t matrices, size_t columns, size_t element_size,
                     std::byte* to);
  void (*blend)(const RowBlend& blend);

  // x ^ alpha on floats.
  ElementLoop power;
  // These return null for what they do not cover.
  ElementLoop (*find_unary)(ops::Unary::Function function, DataType type);
  // An integer divisor must not be 0 or -1.
  ElementLoop (*find_binary)(ops::Binary::Function function, DataType type);
  ElementLoop (*find_where)(size_t element_size);
  ElementLoop (*find_cast)(DataType from, DataType to);
  // Sum, Prod, Min, Max, L1 and SumSquare.
  ReductionLoop (*find_reduction)(ops::Reduce::Function function, DataType type);
};

}  // namespace sennit::cpu

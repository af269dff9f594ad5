// The boundary between operators, which are written once, and code for one instruction set.
// A microkernel neither allocates nor starts threads, and touches no byte outside its operands.
// Strides count elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "graph/ops/activation.h"
#include "graph/ops/elementwise.h"

namespace sennit::cpu {

// What a microkernel does to its sums while they are in registers:
// clamp(sum + bias + addend, min, max). A NaN stays a NaN.
struct Tail {
  // One per column or channel. May be null.
  const float* bias = nullptr;
  // Laid out like the output, and may be the output. May be null.
  const float* addend = nullptr;
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

// C = tail(A B) for any number of rows and one panel of B. A row of A is `taps` runs of `depth`
// elements each.
struct GemmBlock {
  size_t rows = 0;
  // At most `Microkernels::gemm_columns`.
  size_t columns = 0;
  size_t taps = 1;
  size_t depth = 0;

  // The direct form, with one tap: row r starts at `a + r * a_stride`.
  const float* a = nullptr;
  size_t a_stride = 0;
  // The indirect form, if not null: tap t of row r starts at `a_taps[t * rows + r] + a_offset`.
  const float* const* a_taps = nullptr;
  size_t a_offset = 0;

  // [taps * depth][columns rounded up to `lanes`]. What follows it in memory is prefetched.
  const float* b = nullptr;
  float* c = nullptr;
  size_t c_stride = 0;
  Tail tail;
};

// A rectangle of channels-last pixels, to be reduced to one. It may be empty.
struct PoolWindow {
  const float* input = nullptr;
  size_t rows = 0;
  size_t row_stride = 0;
  size_t columns = 0;
  size_t column_stride = 0;
  size_t channels = 0;
};

// A matrix that is read, perhaps with broadcasting.
struct BinaryOperand {
  const float* data = nullptr;
  size_t row_stride = 0;
  // Each row is one element, repeated.
  bool repeats = false;
};

// Families with headers and translation units of their own.
struct DirectMicrokernels;
struct GlueMicrokernels;
struct HalfMicrokernels;
struct IntegerMicrokernels;
struct SequenceMicrokernels;
struct WinogradMicrokernels;
struct ColourMicrokernels;
struct EdgeMicrokernels;
struct FeatureMicrokernels;
struct FilterMicrokernels;
struct PixelMicrokernels;
struct ScalingMicrokernels;
struct StatisticsMicrokernels;
struct WarpMicrokernels;

struct VisionMicrokernels {
  const ColourMicrokernels* colour;
  const EdgeMicrokernels* edge;
  const FeatureMicrokernels* feature;
  const FilterMicrokernels* filter;
  const PixelMicrokernels* pixel;
  const ScalingMicrokernels* scaling;
  const StatisticsMicrokernels* statistics;
  const WarpMicrokernels* warp;
};

struct Microkernels {
  std::string_view name;
  // Floats in a vector.
  size_t lanes;
  // The largest register tile, in its widest form.
  size_t gemm_rows;
  size_t gemm_columns;

  void (*gemm)(const GemmBlock& block);
  const DirectMicrokernels* direct;
  void (*max_pool)(const PoolWindow& window, float* output);
  void (*sum_pool)(const PoolWindow& window, float scale, float* output);

  // In these three the output may be an input.
  void (*activate)(const ops::Activation& activation, const float* input, size_t count,
                   float* output);
  // Abs, Neg, Reciprocal, Sqrt, Exp and Erf.
  void (*unary)(ops::Unary::Function function, const float* input, size_t count, float* output);
  // Add, Sub and Mul, into a dense matrix.
  void (*binary)(ops::Binary::Function function, BinaryOperand a, BinaryOperand b, size_t rows,
                 size_t columns, float* output);

  // output[column][row] = input[row][column]. Bits are kept, so any 4-byte type may pass.
  void (*transpose)(const float* input, size_t input_stride, size_t rows, size_t columns,
                    float* output, size_t output_stride);

  const WinogradMicrokernels* winograd;

  const SequenceMicrokernels* sequence;

  const GlueMicrokernels* glue;

  const IntegerMicrokernels* integer;

  const VisionMicrokernels* vision;

  // Null where the processor has no 16-bit float arithmetic.
  const HalfMicrokernels* half;
};

// Each is defined in the folder of its name, and built only for its architecture.
extern const Microkernels kAvx512Microkernels;
extern const Microkernels kAvx2Microkernels;
extern const Microkernels kNeonMicrokernels;
extern const Microkernels kPortableMicrokernels;

}  // namespace sennit::cpu

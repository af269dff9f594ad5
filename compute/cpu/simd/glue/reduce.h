// The reduction microkernels.
#pragma once

#include <algorithm>

#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/simd/vector.h"
#include "compute/reference/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::glue {

template <ops::Reduce::Function kFunction, typename T>
struct Reducer {
  using Function = ops::Reduce::Function;
  // Columns that are reduced side by side.
  static constexpr size_t kWidth = 64;
  // Rows that are reduced on their own first, which keeps the rounding error of a long sum small.
  static constexpr size_t kGroup = 128;

  static HWY_INLINE T Identity() {
    if constexpr (kFunction == Function::kMin) return reference::Greatest<T>();
    if constexpr (kFunction == Function::kMax) return reference::Least<T>();
    return kFunction == Function::kProd ? 1 : 0;
  }

  static HWY_INLINE T Term(T x) {
    if constexpr (kFunction == Function::kL1) return reference::Magnitude(x);
    if constexpr (kFunction == Function::kSumSquare) return reference::Times(x, x);
    return x;
  }

  static HWY_INLINE T Merge(T a, T b) {
    if constexpr (kFunction == Function::kMin) return reference::Smaller(a, b);
    if constexpr (kFunction == Function::kMax) return reference::Larger(a, b);
    if constexpr (kFunction == Function::kProd) return reference::Times(a, b);
    return reference::Plus(a, b);
  }

  static HWY_INLINE void MergeInto(T* totals, const T* more, size_t width) {
#pragma omp simd
    for (size_t i = 0; i < width; ++i) totals[i] = Merge(totals[i], more[i]);
  }

  // `width` is at most `kWidth`.
  static HWY_NOINLINE void Columns(const T* input, size_t rows, size_t stride, size_t width,
                                   T* totals) {
    std::fill_n(totals, width, Identity());
    for (size_t first = 0; first < rows; first += kGroup) {
      T group[kWidth];
      for (T& total : group) total = Identity();
      for (size_t row = first; row < HWY_MIN(rows, first + kGroup); ++row) {
        const T* x = input + (row * stride);
#pragma omp simd
        for (size_t i = 0; i < width; ++i) group[i] = Merge(group[i], Term(x[i]));
      }
      MergeInto(totals, group, width);
    }
  }

  // Adjacent elements, folded into rows of `kWidth` if there are enough.
  static HWY_INLINE T Run(const T* input, size_t count) {
    T total = Identity();
    const size_t width = count >= 4 * kWidth ? kWidth : kWidth / 4;
    if (count >= width) {
      T totals[kWidth];
      Columns(input, count / width, width, width, totals);
      if (width == kWidth) MergeInto(totals, totals + 32, 32);
      if (width == kWidth) MergeInto(totals, totals + 16, 16);
      MergeInto(totals, totals + 8, 8);
      MergeInto(totals, totals + 4, 4);
      total = Merge(Merge(totals[0], totals[1]), Merge(totals[2], totals[3]));
    }
    for (size_t i = count & ~(width - 1); i < count; ++i) total = Merge(total, Term(input[i]));
    return total;
  }

  static void Block(const ReductionBlock& block) {
    const auto* input = static_cast<const T*>(block.input);
    auto* output = static_cast<T*>(block.output);
    const size_t rows = block.rows;
    const size_t stride = block.stride;
    if (stride == 1) {
      for (size_t m = 0; m < block.matrices; ++m) output[m] = Run(input + (m * rows), rows);
      return;
    }
    for (size_t m = 0; m < block.matrices; ++m, input += rows * stride, output += stride) {
      for (size_t i = 0; i < block.columns; i += kWidth) {
        Columns(input + i, rows, stride, HWY_MIN(kWidth, block.columns - i), output + i);
      }
    }
  }
};

template <typename T, ops::Reduce::Function... kFunctions>
ReductionLoop FindReducer(ops::Reduce::Function function) {
  ReductionLoop loop = nullptr;
  ((loop = function == kFunctions ? Reducer<kFunctions, T>::Block : loop), ...);
  return loop;
}

inline ReductionLoop FindReduction(ops::Reduce::Function function, DataType type) {
  using enum ops::Reduce::Function;
  if (type == DataType::kInt32) return FindReducer<int32_t, kSum, kMin, kMax>(function);
  if (type == DataType::kInt64) return FindReducer<int64_t, kSum, kMin, kMax>(function);
  if (type != DataType::kFloat32) return nullptr;
  return FindReducer<float, kSum, kProd, kMin, kMax, kL1, kSumSquare>(function);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::glue
HWY_AFTER_NAMESPACE();

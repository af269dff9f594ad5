// The microkernels of compute/cpu/sequence/microkernels.h.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "compute/cpu/sequence/microkernels.h"
#include "compute/cpu/simd/math.h"
#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// Each pass over a short row waits for the one before it. So a pass covers a batch of rows, whose
// work overlaps, and which still fits in L1.
inline constexpr size_t kMostBatchedRows = 16;
HWY_INLINE size_t BatchedRows(size_t length) {
  constexpr size_t kBatchFloats = 3072;
  return std::clamp<size_t>(kBatchFloats / length, 1, kMostBatchedRows);
}

// Calls `visit(offset, lanes)` for each vector of `count` floats, with a `Whole` or a `Part`.
template <typename Visit>
HWY_INLINE void ForEachVector(size_t count, Visit visit) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, Whole());
  if (i < count) visit(i, Part{count - i});
}

// Replaces the lanes that lie past the end.
HWY_INLINE Vec Padded(Whole /*lanes*/, Vec x, float /*padding*/) { return x; }
HWY_INLINE Vec Padded(Part lanes, Vec x, float padding) {
  return hn::IfThenElse(hn::FirstN(kFloats, lanes.count), x, Splat(padding));
}

// The sum of `term(offset, lanes)` over the vectors of a row. Runs are summed apart, so that the
// rounding error does not grow with the length.
template <typename Term>
HWY_INLINE double SumOverRow(size_t count, Term term) {
  constexpr size_t kRun = 128 * kLanes;
  double total = 0;
  for (size_t begin = 0; begin < count; begin += kRun) {
    const size_t end = std::min(begin + kRun, count);
    Vec even = Splat(0);
    Vec odd = Splat(0);
    size_t i = begin;
    for (; i + (2 * kLanes) <= end; i += 2 * kLanes) {
      even += term(i, Whole());
      odd += term(i + kLanes, Whole());
    }
    ForEachVector(end - i, [&](size_t rest, auto lanes)
                               HWY_ATTR { even += Padded(lanes, term(i + rest, lanes), 0); });
    total += hn::GetLane(hn::SumOfLanes(kFloats, even + odd));
  }
  return total;
}

// The mean is `mean + correction`: a float alone is too coarse for one that dwarfs the deviation.
struct RowStatistics {
  HWY_INLINE Vec Deviation(Vec x) const { return x - Splat(mean) - Splat(correction); }

  float mean = 0;
  float correction = 0;
  float inverse_deviation = 0;
};

HWY_INLINE void RescaleRow(const StandardisedRows& block, RowStatistics row, const float* input,
                           float* output) {
  const float* scales = block.scale;
  const float* biases = block.bias;
  const auto rescale = [&](size_t i, auto lanes, Vec scale, Vec bias) HWY_ATTR {
    const Vec standard = row.Deviation(lanes.Load(input + i)) * Splat(row.inverse_deviation);
    lanes.Store(hn::MulAdd(standard, scale, bias), output + i);
  };
  if (block.run == 1) {
    return ForEachVector(block.channels, [&](size_t i, auto lanes) HWY_ATTR {
      rescale(i, lanes, lanes.Load(scales + i),
              biases != nullptr ? lanes.Load(biases + i) : Splat(0));
    });
  }
  for (size_t c = 0; c < block.channels; ++c, input += block.run, output += block.run) {
    const Vec scale = Splat(scales[c]);
    const Vec bias = Splat(biases != nullptr ? biases[c] : 0);
    ForEachVector(block.run,
                  [&](size_t i, auto lanes) HWY_ATTR { rescale(i, lanes, scale, bias); });
  }
}

HWY_FLATTEN inline void Standardise(const StandardisedRows& block) {
  const size_t length = block.channels * block.run;
  const double share = 1 / static_cast<double>(length);
  const size_t batch = BatchedRows(length);
  for (size_t first = 0; first < block.rows; first += batch) {
    const size_t rows = std::min(batch, block.rows - first);
    const float* input = block.input + (first * length);
    const auto average = [&](size_t r, auto term) HWY_ATTR {
      const float* row = input + (r * length);
      return static_cast<float>(share * SumOverRow(length, [&](size_t i, auto lanes) HWY_ATTR {
                                  return term(lanes.Load(row + i));
                                }));
    };
    RowStatistics statistics[kMostBatchedRows];
    for (size_t r = 0; block.centred && r < rows; ++r) {
      statistics[r].mean = average(r, [](Vec x) HWY_ATTR { return x; });
    }
    for (size_t r = 0; block.centred && r < rows; ++r) {
      statistics[r].correction =
          average(r, [&](Vec x) HWY_ATTR { return x - Splat(statistics[r].mean); });
    }
    for (size_t r = 0; r < rows; ++r) {
      const float variance = average(r, [&](Vec x) HWY_ATTR {
        const Vec deviation = statistics[r].Deviation(x);
        return deviation * deviation;
      });
      statistics[r].inverse_deviation = 1 / std::sqrt(variance + block.epsilon);
    }
    for (size_t r = 0; r < rows; ++r) {
      RescaleRow(block, statistics[r], input + (r * length), block.output + ((first + r) * length));
    }
  }
}

inline constexpr float kHiddenScore = -std::numeric_limits<float>::infinity();

// The largest `term(offset, lanes)`. It may miss a NaN, which the sum of powers then meets.
template <typename Term>
HWY_INLINE float LargestOverRow(size_t count, Term term) {
  Vec largest = Splat(kHiddenScore);
  ForEachVector(count, [&](size_t i, auto lanes) HWY_ATTR {
    largest = hn::Max(largest, Padded(lanes, term(i, lanes), kHiddenScore));
  });
  return hn::GetLane(hn::MaxOfLanes(kFloats, largest));
}

// Of one row. Its sum with an addend is left in the output.
HWY_INLINE float LargestScore(const SoftmaxRows& block, size_t row) {
  const float* input = block.input + (row * block.stride);
  if (block.addend == nullptr) {
    return LargestOverRow(block.length,
                          [&](size_t i, auto lanes) HWY_ATTR { return lanes.Load(input + i); });
  }
  const float* addend = block.addend + (row * block.addend_stride);
  float* output = block.output + (row * block.stride);
  return LargestOverRow(block.length, [&](size_t i, auto lanes) HWY_ATTR {
    const Vec sum = lanes.Load(input + i) + lanes.Load(addend + i);
    lanes.Store(sum, output + i);
    return sum;
  });
}

// Stores the exponential of `shifted`, or else `shifted` itself, and returns the former.
template <typename Lanes>
HWY_INLINE Vec StorePower(Vec shifted, bool logarithm, Lanes lanes, float* to) {
  const Vec power = ExpOfNonPositive(shifted);
  lanes.Store(logarithm ? shifted : power, to);
  return power;
}

template <bool kLogarithm>
HWY_FLATTEN void SoftmaxOfRows(const SoftmaxRows& block) {
  const size_t length = block.length;
  const float* scores = block.addend != nullptr ? block.output : block.input;
  const size_t batch = BatchedRows(length);
  for (size_t first = 0; first < block.rows; first += batch) {
    const size_t rows = std::min(batch, block.rows - first);
    float largest[kMostBatchedRows];
    float sums[kMostBatchedRows];
    for (size_t r = 0; r < rows; ++r) {
      largest[r] = LargestScore(block, first + r);
      if (block.zero_hidden_rows && largest[r] == kHiddenScore) largest[r] = 0;
    }
    for (size_t r = 0; r < rows; ++r) {
      const float* input = scores + ((first + r) * block.stride);
      float* output = block.output + ((first + r) * block.stride);
      const Vec shift = Splat(largest[r]);
      sums[r] = static_cast<float>(SumOverRow(length, [&](size_t i, auto lanes) HWY_ATTR {
        return StorePower(lanes.Load(input + i) - shift, kLogarithm, lanes, output + i);
      }));
    }
    for (size_t r = 0; r < rows; ++r) {
      if (sums[r] == 0) continue;
      float* output = block.output + ((first + r) * block.stride);
      const Vec change = Splat(kLogarithm ? std::log(sums[r]) : 1 / sums[r]);
      ForEachVector(length, [&](size_t i, auto lanes) HWY_ATTR {
        const Vec x = lanes.Load(output + i);
        lanes.Store(kLogarithm ? x - change : x * change, output + i);
      });
    }
  }
}

inline void SoftmaxAlongRows(const SoftmaxRows& block) {
  block.logarithm ? SoftmaxOfRows<true>(block) : SoftmaxOfRows<false>(block);
}

HWY_INLINE Vec LogOfEachLane(Vec x) {
  float lanes[kLanes];
  Whole::Store(x, lanes);
  for (float& lane : lanes) lane = std::log(lane);
  return Whole::Load(lanes);
}

HWY_FLATTEN inline void SoftmaxAlongColumns(const SoftmaxColumns& block) {
  const size_t stride = block.stride;
  const size_t end = block.length * stride;
  const bool logarithm = block.logarithm;
  ForEachVector(block.columns, [&](size_t column, auto lanes) HWY_ATTR {
    const float* input = block.input + column;
    float* output = block.output + column;
    Vec largest = Splat(kHiddenScore);
    for (size_t i = 0; i < end; i += stride) largest = hn::Max(largest, lanes.Load(input + i));
    // Kahan's summation, since a column can be as long as a vocabulary.
    Vec sum = Splat(0);
    Vec excess = Splat(0);
    for (size_t i = 0; i < end; i += stride) {
      const Vec term =
          StorePower(lanes.Load(input + i) - largest, logarithm, lanes, output + i) - excess;
      const Vec next = sum + term;
      excess = (next - sum) - term;
      sum = next;
    }
    const Vec change = logarithm ? LogOfEachLane(sum) : Splat(1) / sum;
    for (size_t i = 0; i < end; i += stride) {
      const Vec x = lanes.Load(output + i);
      lanes.Store(logarithm ? x - change : x * change, output + i);
    }
  });
}

consteval SequenceMicrokernels MakeSequenceMicrokernels() {
  return {.standardise = Standardise,
          .softmax_rows = SoftmaxAlongRows,
          .softmax_columns = SoftmaxAlongColumns};
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

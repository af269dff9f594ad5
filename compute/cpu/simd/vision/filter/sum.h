// Weighted sums of rows.
#pragma once

#include <limits>
#include <type_traits>

#include "compute/cpu/simd/vision/filter/combine.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::filter {

// Sums `Input` as `Sum`, which is uint16_t or float.
template <typename Input, typename Sum, typename Result, bool kAverage = false>
struct WeightedSum {
  using Lane = Sum;
  using Output = Result;
  static constexpr bool kInFloats = std::is_same_v<Sum, float>;

  template <size_t kVectors, typename D>
  static HWY_INLINE void Block(D d, const RowTerms& rows, size_t x, Output* output) {
    constexpr size_t kStep = hn::MaxLanes(D());
    hn::Vec<D> sums[kVectors];
    SENNIT_UNROLL for (auto& sum : sums) sum = hn::Zero(d);
    for (size_t i = 0; i < rows.count; ++i) {
      const RowTerm& term = rows.terms[i];
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        const auto value = Widen(d, At<Input>(term, x + (v * kStep)));
        if constexpr (kInFloats) {
          sums[v] = hn::MulAdd(value, hn::Set(d, term.weight), sums[v]);
        } else {
          sums[v] = hn::Add(hn::Mul(value, hn::Set(d, term.short_weight)), sums[v]);
        }
      }
    }
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      hn::StoreU(Finish(d, sums[v], rows.divisor), hn::Rebind<Output, D>(), output + (v * kStep));
    }
  }

  template <typename D>
  static HWY_INLINE hn::Vec<D> Widen(D d, const Input* from) {
    const auto value = hn::LoadU(hn::Rebind<Input, D>(), from);
    if constexpr (std::is_same_v<Input, Sum>) {
      return value;
    } else if constexpr (kInFloats) {
      return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), value));
    } else {
      return hn::PromoteTo(d, value);
    }
  }

  template <typename D>
  static HWY_INLINE auto Finish(D d, hn::Vec<D> sum, const SumDivisor& divisor) {
    const hn::RebindToSigned<D> integers;
    const hn::Rebind<Output, D> outputs;
    if constexpr (std::is_same_v<Output, Sum>) {
      return sum;
    } else if constexpr (std::is_same_v<Output, int32_t>) {
      return hn::ConvertTo(integers, sum);
    } else if constexpr (!kAverage) {
      const auto number = hn::IfThenElseZero(hn::Eq(sum, sum), sum);
      const auto raised = hn::Max(number, hn::Set(d, std::numeric_limits<Output>::min()));
      const auto limited = hn::Min(raised, hn::Set(d, std::numeric_limits<Output>::max()));
      return hn::DemoteTo(outputs, hn::NearestInt(limited));
    } else if constexpr (kInFloats) {
      const auto quotient = hn::MulAdd(sum, hn::Set(d, divisor.reciprocal), hn::Set(d, 0.5F));
      return hn::DemoteTo(outputs, hn::ConvertTo(integers, quotient));
    } else {
      const auto high =
          hn::MulHigh(hn::Add(sum, hn::Set(d, divisor.half)), hn::Set(d, divisor.multiplier));
      return hn::DemoteTo(outputs, hn::BitCast(integers, hn::ShiftRightSame(high, divisor.shift)));
    }
  }
};

}  // namespace sennit::cpu::HWY_NAMESPACE::filter
HWY_AFTER_NAMESPACE();

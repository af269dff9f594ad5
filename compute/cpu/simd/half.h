// The 16-bit microkernels, apart from their inner loops and conversions. Those come from a type
// with what gemm.h asks for, and
//   kType and kInterleaves, as in `HalfArithmetic`;
//   Widen(from, count): loads the first `count` lanes of a vector; and
//   Narrow(vector, count, to): stores them.
//
// The including file first adds its extension to HWY_TARGET_STR. All that it takes from gemm.h is
// either always inlined or instantiated for that type, so no code is shared with the base set.
#pragma once

#include "compute/cpu/half/microkernels.h"
#include "compute/cpu/simd/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// Every block that comes here is a `HalfBlock`.
template <typename Format>
struct HalfTiles : Format {
  template <size_t kHeight, size_t kVectors>
  static HWY_INLINE void Prefetch(const GemmBlock& whole, size_t row) {
    const auto& block = static_cast<const HalfBlock&>(whole);
    const uint16_t* tile = block.narrow_addend != nullptr ? block.narrow_addend : block.narrow_c;
    if (tile == nullptr) return;
    SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
      SENNIT_UNROLL for (size_t i = 0; i < kVectors * kLanes; i += 2 * kLineFloats) {
        __builtin_prefetch(tile + ((row + r) * block.narrow_stride) + i);
      }
    }
  }

  template <size_t kHeight, size_t kVectors>
  static HWY_INLINE void Finish(Vec (&sums)[kHeight][kVectors], const GemmBlock& whole, size_t row,
                                Part last) {
    const auto& block = static_cast<const HalfBlock&>(whole);
    const size_t stride = block.narrow_stride;
    if (block.narrow_addend != nullptr) {
      const uint16_t* addend = block.narrow_addend + (row * stride);
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r, addend += stride) {
        SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          sums[r][v] +=
              Format::Widen(addend + (v * kLanes), v + 1 < kVectors ? kLanes : last.count);
        }
      }
    }
    if (block.narrow_c == nullptr) return FinishTile(sums, block, row, last);

    AddAddend(sums, block, row, last);
    const Vec min = Splat(block.tail.min);
    const Vec max = Splat(block.tail.max);
    uint16_t* c = block.narrow_c + (row * stride);
    SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r, c += stride) {
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        Format::Narrow(Clamp(sums[r][v], min, max), v + 1 < kVectors ? kLanes : last.count,
                       c + (v * kLanes));
      }
    }
  }
};

template <typename Format>
void HalfGemm(const HalfBlock& block) {
  Gemm<HalfTiles<Format>>(block);
}

template <typename Format>
void NarrowRows(const float* input, size_t rows, size_t columns, uint16_t* output) {
  const size_t whole = columns / kLanes * kLanes;
  const Part rest{columns - whole};
  const size_t padding = columns % 2;
  for (size_t row = 0; row < rows; ++row, input += columns, output += columns + padding) {
    for (size_t i = 0; i < whole; i += kLanes) {
      Format::Narrow(Whole::Load(input + i), kLanes, output + i);
    }
    if (rest.count > 0) {
      Format::Narrow(rest.Load(input + whole), rest.count + padding, output + whole);
    }
  }
}

template <typename Format>
consteval HalfArithmetic MakeHalfArithmetic() {
  return {.type = Format::kType,
          .interleaves = Format::kInterleaves,
          .gemm = HalfGemm<Format>,
          .narrow = NarrowRows<Format>};
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// Between bytes in memory and vectors of 32-bit lanes.
#pragma once

#include <cstdint>
#include <cstring>

#include "compute/cpu/integer/microkernels.h"
#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::integer {

inline constexpr hn::ScalableTag<int32_t> kInts;
using IntVec = hn::Vec<hn::ScalableTag<int32_t>>;
// A byte for each of those lanes.
inline constexpr hn::Rebind<uint8_t, hn::ScalableTag<int32_t>> kLaneBytes;

// A vector full of bytes.
inline constexpr hn::ScalableTag<uint8_t> kBytes;
inline constexpr size_t kByteLanes = hn::MaxLanes(kBytes);

// Memory access to the first `count` lanes of a vector of bytes. The others load as zero.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadFirst(Tag tag, const uint8_t* from, size_t count) {
  if (count == hn::MaxLanes(tag)) return hn::LoadU(tag, from);
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
#else
  uint8_t lanes[kByteLanes] = {};
  std::memcpy(lanes, from, HWY_MIN(count, kByteLanes));
  return hn::LoadU(tag, lanes);
#endif
}

template <typename Tag>
HWY_INLINE void StoreFirst(hn::Vec<Tag> value, Tag tag, uint8_t* to, size_t count) {
  if (count == hn::MaxLanes(tag)) return hn::StoreU(value, tag, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(tag, count), tag, to);
#else
  uint8_t lanes[kByteLanes];
  hn::StoreU(value, tag, lanes);
  std::memcpy(to, lanes, HWY_MIN(count, kByteLanes));
#endif
}

HWY_INLINE IntVec LoadUnsigned(const uint8_t* from, size_t count = kLanes) {
  return hn::PromoteTo(kInts, LoadFirst(kLaneBytes, from, count));
}

HWY_INLINE void StoreLowBytes(IntVec value, uint8_t* to, size_t count) {
#if HWY_TARGET == HWY_AVX3
  const hn::Vec128<uint8_t> bytes{_mm512_cvtepi32_epi8(value.raw)};
#else
  const auto bytes = hn::TruncateTo(kLaneBytes, hn::BitCast(hn::ScalableTag<uint32_t>(), value));
#endif
  StoreFirst(bytes, kLaneBytes, to, count);
}

// Adding this to a small float rounds it to even, and leaves the integer in the low bits.
inline constexpr float kRoundingShift = 0x1.8p23F;

// Loads bytes as floats, less their zero point.
class StepReader {
 public:
  explicit HWY_INLINE StepReader(const ByteFormat& format)
      : pattern_(hn::BitCast(kInts, Splat(kRoundingShift + static_cast<float>(format.flip())))),
        zero_(Splat(kRoundingShift + static_cast<float>(format.unsigned_zero_point()))) {}

  HWY_INLINE Vec Load(const uint8_t* from, size_t count) const {
    return hn::BitCast(kFloats, hn::Xor(LoadUnsigned(from, count), pattern_)) - zero_;
  }

 private:
  IntVec pattern_;
  Vec zero_;
};

// Stores floats as bytes, as `ops::IntegerRange::Quantise` does.
class StepWriter {
 public:
  explicit HWY_INLINE StepWriter(const ByteFormat& format)
      : low_(Splat(static_cast<float>(format.low - format.zero_point))),
        high_(Splat(static_cast<float>(format.high - format.zero_point))),
        zero_point_(hn::Set(kInts, format.zero_point)) {}

  HWY_INLINE void Store(Vec steps, uint8_t* to, size_t count) const {
    // In this order, Max turns a NaN into `low_` on every instruction set.
    const Vec rounded = hn::Min(hn::Max(steps, low_), high_) + Splat(kRoundingShift);
    StoreLowBytes(hn::BitCast(kInts, rounded) + zero_point_, to, count);
  }

 private:
  Vec low_;
  Vec high_;
  IntVec zero_point_;
};

// Calls `body(first, count)` for runs of `kStep` that cover [0, total); the last may be shorter.
template <size_t kStep, typename Body>
HWY_INLINE void ForEachRun(size_t total, const Body& body) {
  size_t first = 0;
  for (; first + kStep <= total; first += kStep) body(first, kStep);
  if (first < total) body(first, total - first);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
HWY_AFTER_NAMESPACE();

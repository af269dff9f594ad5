// The microkernels that move bytes.
#pragma once

#include <cstring>

#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::glue {

// A run's length is one of these three, so that short runs need no call.
template <size_t kBytes>
struct ExactRun {
  static HWY_INLINE void Copy(const std::byte* from, size_t /*bytes*/, std::byte* to) {
    std::memcpy(to, from, kBytes);
  }
};
// At least one chunk. The last overlaps the one before it.
template <size_t kChunk>
struct ChunkedRun {
  static HWY_INLINE void Copy(const std::byte* from, size_t bytes, std::byte* to) {
    for (size_t i = 0; i + kChunk < bytes; i += kChunk) std::memcpy(to + i, from + i, kChunk);
    std::memcpy(to + bytes - kChunk, from + bytes - kChunk, kChunk);
  }
};
struct LongRun {
  static HWY_INLINE void Copy(const std::byte* from, size_t bytes, std::byte* to) {
    std::memcpy(to, from, bytes);
  }
};

template <typename Visitor>
HWY_INLINE void VisitRunLength(size_t bytes, const Visitor& visit) {
  if (bytes > 512) return visit(LongRun{});
  if (bytes >= 32) return visit(ChunkedRun<32>{});
  if (bytes > 8) return visit(ChunkedRun<8>{});
  if (bytes == 8) return visit(ExactRun<8>{});
  if (bytes == 4) return visit(ExactRun<4>{});
  if (bytes == 1) return visit(ExactRun<1>{});
  if (bytes > 1) return visit(ChunkedRun<2>{});
}

// Repeats one element or takes every other, if that is what `copy` does.
template <typename T>
HWY_INLINE bool TryCopyVectors(const RunCopy& copy) {
  // A run of several smaller elements may be at any address.
  struct [[gnu::packed, gnu::may_alias]] Bits {
    T value;
  };
  if (copy.bytes != sizeof(T) || copy.to_stride != sizeof(T) || copy.count == 0) return false;
  const auto* from = reinterpret_cast<const Bits*>(copy.from);
  auto* to = reinterpret_cast<Bits*>(copy.to);
  const size_t count = copy.count;
  if (copy.from_stride == 0) {
    const T value = from->value;
#pragma omp simd
    for (size_t i = 0; i < count; ++i) to[i].value = value;
    return true;
  }
  if (copy.from_stride != 2 * sizeof(T)) return false;
#pragma omp simd
  for (size_t i = 0; i < count; ++i) to[i].value = from[2 * i].value;
  return true;
}

inline void CopyRuns(const RunCopy& copy) {
  if (TryCopyVectors<uint32_t>(copy) || TryCopyVectors<uint8_t>(copy) ||
      TryCopyVectors<uint64_t>(copy)) {
    return;
  }
  VisitRunLength(copy.bytes, [copy](auto run) HWY_ATTR {
    const auto [from, from_stride, to, to_stride, count, bytes] = copy;
    for (size_t i = 0; i < count; ++i) {
      run.Copy(from + (static_cast<ptrdiff_t>(i) * from_stride), bytes, to + (i * to_stride));
    }
  });
}

inline void GatherRuns(const std::byte* from, const int64_t* indices, size_t count, size_t bytes,
                       std::byte* to) {
  VisitRunLength(bytes, [=](auto run) HWY_ATTR {
    for (size_t i = 0; i < count; ++i)
      run.Copy(from + (indices[i] * bytes), bytes, to + (i * bytes));
  });
}

// Rows are short, so vectors are too, and the last overlaps the one before it.
template <typename T>
void InterleaveRows(const T* from, size_t matrices, size_t columns, T* to) {
  constexpr hn::CappedTag<T, 16 / sizeof(T)> kTag;
  constexpr size_t kWidth = hn::MaxLanes(kTag);
  for (size_t m = 0; m < matrices; ++m, from += 2 * columns, to += 2 * columns) {
    if (columns < kWidth) {
      for (size_t i = 0; i < 2 * columns; ++i) to[i] = from[(i % 2 * columns) + (i / 2)];
      continue;
    }
    for (size_t next = 0; next < columns; next += kWidth) {
      const size_t i = HWY_MIN(next, columns - kWidth);
      hn::StoreInterleaved2(hn::LoadU(kTag, from + i), hn::LoadU(kTag, from + columns + i), kTag,
                            to + (2 * i));
    }
  }
}

inline void Interleave(const std::byte* from, size_t matrices, size_t columns, size_t element_size,
                       std::byte* to) {
  if (element_size == 1) {
    return InterleaveRows(reinterpret_cast<const uint8_t*>(from), matrices, columns,
                          reinterpret_cast<uint8_t*>(to));
  }
  InterleaveRows(reinterpret_cast<const uint32_t*>(from), matrices, columns,
                 reinterpret_cast<uint32_t*>(to));
}

}  // namespace sennit::cpu::HWY_NAMESPACE::glue
HWY_AFTER_NAMESPACE();

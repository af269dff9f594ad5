#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/integer/table.h"

namespace sennit::cpu {

namespace simd = HWY_NAMESPACE::integer;

namespace HWY_NAMESPACE::integer {

// A vector is one sum, and 2x4 keeps eight of them in general registers.
struct PortableProducts {
  static constexpr std::array<size_t, 4> kRows{2, 2, 2, 2};
  static constexpr RowForm kRowForm = RowForm::kUnsigned;
  static constexpr size_t kDepthGroup = 1;
  static constexpr size_t kTapVectors = 1;

  static IntVec Broadcast(const uint8_t* a) { return hn::Set(kInts, *a); }
  static IntVec LoadWeights(const int8_t* b) { return hn::Set(kInts, *b); }
  static IntVec AddProducts(IntVec sums, IntVec a, IntVec b) { return sums + (a * b); }
  static void AddTap(IntVec (&sums)[1], const uint8_t* input, const IntVec (&weights)[1]) {
    sums[0] = AddProducts(sums[0], Broadcast(input), weights[0]);
  }
};

}  // namespace HWY_NAMESPACE::integer

constinit const IntegerMicrokernels kPortableIntegers =
    simd::MakeTable<simd::BroadcastTiles<simd::PortableProducts>>();

}  // namespace sennit::cpu

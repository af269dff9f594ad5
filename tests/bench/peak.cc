// Prints one core's FP32 peak in GFLOP/s, from a loop of multiply-adds that stays in registers.
#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

constexpr int kSteps = 2'000'000;

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

// Returns the operations done. There are enough independent sums to fill every multiply pipe.
template <typename Vector, int kSums>
[[gnu::always_inline]] inline double MultiplyAdds() {
  constexpr int kLanes = sizeof(Vector) / sizeof(float);
  static volatile float opaque = 0;
  const Vector factor = Vector{} + opaque;
  Vector sums[kSums];
#pragma GCC unroll 32
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 32
    for (Vector& sum : sums) sum += sum * factor;
  }
#pragma GCC unroll 32
  for (const Vector& sum : sums) opaque = sum[0] + sum[kLanes - 1];
  return 2.0 * kLanes * kSums * kSteps;
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] double WithAvx512() { return MultiplyAdds<Floats16, 16>(); }
[[gnu::target("avx2,fma")]] double WithAvx2() { return MultiplyAdds<Floats8, 12>(); }
double WithWidest() { return __builtin_cpu_supports("avx512f") ? WithAvx512() : WithAvx2(); }
#else
double WithWidest() { return MultiplyAdds<Floats4, 24>(); }
#endif

}  // namespace

int main() {
  double best = 0;
  for (int round = 0; round < 30; ++round) {
    const auto start = std::chrono::steady_clock::now();
    const double operations = WithWidest();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations / time.count());
  }
  std::printf("%.1f\n", best);
}

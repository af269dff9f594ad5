// Counts of values by size, as plain data that a scrape can copy.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace sennit::server {

// `Bounds` are the buckets' inclusive upper ends, ascending.
template <const auto& Bounds>
struct Histogram {
  void Add(double value) {
    ++counts[std::ranges::lower_bound(Bounds, value) - Bounds.begin()];
    sum += value;
  }

  // Not cumulative. The last is for values above every bound.
  std::array<uint64_t, Bounds.size() + 1> counts{};
  double sum = 0;
};

inline constexpr std::array kSecondsBounds = {
    0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
    0.05,     0.1,     0.25,   0.5,     1.0,    2.5,   5.0,    10.0,  30.0};
inline constexpr std::array kRowsBounds = {1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0};

using SecondsHistogram = Histogram<kSecondsBounds>;
using RowsHistogram = Histogram<kRowsBounds>;

inline double Seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace sennit::server

#include "graph/ops/pooling.h"

#include <cmath>

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

// Calls `visit(output offset, input offset)` for each tap that lands inside the input.
template <typename Visitor>
void ForEachPoolTap(const ops::WindowGeometry& geometry, int64_t planes, const Visitor& visit) {
  const int64_t input_plane = WindowVolume(geometry, &ops::WindowAxis::input);
  const int64_t positions = WindowVolume(geometry, &ops::WindowAxis::output);
  const int64_t taps = WindowVolume(geometry, &ops::WindowAxis::kernel);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Offsets offsets = TapOffsets(geometry, tap);
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t i = 0; i < positions; ++i) {
        if (offsets[i] != kOutside)
          visit((plane * positions) + i, (plane * input_plane) + offsets[i]);
      }
    }
  }
}

// An average's divisor at each position of a plane: the product of the taps counted on each axis.
std::vector<double> AverageDivisors(const ops::WindowGeometry& geometry, bool count_pads) {
  std::vector<double> divisors = {1};
  for (ops::WindowAxis axis : geometry) {
    if (count_pads) axis.input += std::exchange(axis.pad_begin, 0) + axis.pad_end;
    std::vector<double> counts(axis.output);
    ForEachPoolTap({axis}, 1, [&](int64_t to, int64_t /*from*/) { ++counts[to]; });
    std::vector<double> longer;
    for (const double outer : divisors) {
      for (const double count : counts) longer.push_back(outer * count);
    }
    divisors = std::move(longer);
  }
  return divisors;
}

// Renumbers offsets as if the spatial axes were in reverse order.
void ToColumnMajor(const Shape& input, Offsets& offsets) {
  Shape strides = Strides(input);
  for (size_t i = 2; i < input.size(); ++i) strides[i] = i == 2 ? 1 : strides[i - 1] * input[i - 1];
  const Offsets renumbered = StridedOffsets(input, strides);
  for (int64_t& offset : offsets) {
    if (offset != kOutside) offset = renumbered[offset];
  }
}

absl::Status RunMaxPool(const ops::Pool& op, const Call& call) {
  const Shape& input = call.inputs[0].shape();
  const std::vector<double> x = ToVector<double>(call.inputs[0]);
  std::vector<double> y(call.outputs[0].element_count(), Least<double>());
  Offsets indices(y.size(), kOutside);
  ForEachPoolTap(op.Geometry(input), input[0] * input[1], [&](int64_t to, int64_t from) {
    if (indices[to] == kOutside || x[from] > y[to] || std::isnan(x[from])) {
      y[to] = x[from];
      indices[to] = from;
    }
  });
  Store(y, call.outputs[0]);
  if (call.outputs.size() > 1) {
    if (op.column_major_indices) ToColumnMajor(input, indices);
    Store(indices, call.outputs[1]);
  }
  return absl::OkStatus();
}

absl::Status RunAveragePool(const ops::Pool& op, const Call& call) {
  const Shape& input = call.inputs[0].shape();
  const ops::WindowGeometry geometry = op.Geometry(input);
  const std::vector<double> x = ToVector<double>(call.inputs[0]);
  std::vector<double> y(call.outputs[0].element_count());
  ForEachPoolTap(geometry, input[0] * input[1],
                 [&](int64_t to, int64_t from) { y[to] += x[from]; });
  const std::vector<double> divisors = AverageDivisors(geometry, op.count_include_pad);
  for (size_t i = 0; i < y.size(); ++i) y[i] /= divisors[i % divisors.size()];
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunLpPool(const ops::Pool& op, const Call& call) {
  const Shape& input = call.inputs[0].shape();
  const auto p = static_cast<double>(op.p);
  const std::vector<double> x = ToVector<double>(call.inputs[0]);
  std::vector<double> y(call.outputs[0].element_count());
  ForEachPoolTap(op.Geometry(input), input[0] * input[1],
                 [&](int64_t to, int64_t from) { y[to] += std::pow(std::abs(x[from]), p); });
  for (double& sum : y) sum = std::pow(sum, 1 / p);
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddPooling(Implementations& implementations) {
  AddEach(implementations, {"MaxPool", "GlobalMaxPool"}, RunMaxPool);
  AddEach(implementations, {"AveragePool", "GlobalAveragePool"}, RunAveragePool);
  AddEach(implementations, {"LpPool", "GlobalLpPool"}, RunLpPool);
}

}  // namespace sennit::reference

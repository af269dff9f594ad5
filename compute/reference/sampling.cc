#include "graph/ops/sampling.h"

#include <algorithm>
#include <cmath>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "graph/ops/resize.h"

namespace sennit::reference {
namespace {

using ops::DeformConv;
using ops::GridSample;

// A weighted sum of the elements of a plane. It is built one axis at a time, first axis first.
class Stencil {
 public:
  struct Term {
    int64_t offset;
    double weight;
  };
  using Terms = absl::InlinedVector<Term, 16>;

  // The offsets of `along` are coordinates on the new axis. Those outside it read zeros.
  void AddAxis(int64_t extent, const Terms& along) {
    Terms longer;
    for (const Term& outer : terms_) {
      for (const Term& inner : along) {
        if (inner.offset < 0 || inner.offset >= extent) continue;
        longer.push_back({(outer.offset * extent) + inner.offset, outer.weight * inner.weight});
      }
    }
    terms_ = std::move(longer);
  }

  double Apply(const double* plane) const {
    double sum = 0;
    for (const Term& term : terms_) sum += term.weight * plane[term.offset];
    return sum;
  }

 private:
  Terms terms_ = {{0, 1}};
};

// Has no terms for a coordinate that is NaN or beyond any tensor.
Stencil::Terms InterpolationTerms(GridSample::Mode mode, double x) {
  if (std::isnan(x) || std::abs(x) > 2.0 * kMaxElements) return {};
  if (mode == GridSample::Mode::kNearest) return {{static_cast<int64_t>(std::nearbyint(x)), 1}};
  const auto low = static_cast<int64_t>(std::floor(x));
  const double fraction = x - std::floor(x);
  if (mode == GridSample::Mode::kLinear) return {{low, 1 - fraction}, {low + 1, fraction}};
  Stencil::Terms terms;
  for (const int step : {-1, 0, 1, 2}) {
    terms.push_back({low + step, ops::CubicWeight(std::abs(step - fraction), -0.75)});
  }
  return terms;
}

// Where the padding takes the element at `x` from.
double PaddedCoordinate(const GridSample& op, double x, int64_t extent) {
  const auto last = static_cast<double>(extent - 1);
  const double margin = op.align_corners ? 0 : 0.5;
  if (op.padding == GridSample::Padding::kZeros || (x >= -margin && x <= last + margin)) return x;
  if (op.padding == GridSample::Padding::kBorder) return std::clamp(x, 0.0, last);
  const double period = 2 * (last + (2 * margin));
  return period == 0 ? 0 : std::abs(std::remainder(x + margin, period)) - margin;
}

// `T` is the precision of the grid, which decides ties between two nearest elements.
template <typename T>
double GridCoordinate(const GridSample& op, T position, int64_t extent) {
  const auto length = static_cast<T>(extent);
  return op.align_corners ? (position + 1) / 2 * (length - 1) : (((position + 1) * length) - 1) / 2;
}

Stencil::Terms GridTerms(const GridSample& op, double x, int64_t extent) {
  if (op.mode == GridSample::Mode::kNearest) x = std::nearbyint(x);
  // Two elements beyond the border, even a cubic filter sees nothing but the border.
  x = op.padding == GridSample::Padding::kBorder
          ? std::clamp(x, -2.0, static_cast<double>(extent + 1))
          : PaddedCoordinate(op, x, extent);
  Stencil::Terms terms = InterpolationTerms(op.mode, x);
  for (Stencil::Term& term : terms) {
    term.offset = std::llround(PaddedCoordinate(op, static_cast<double>(term.offset), extent));
  }
  return terms;
}

absl::Status RunGridSample(const GridSample& op, const Call& call) {
  const Shape& input = call.inputs[0].shape();
  const int64_t axes = std::ssize(input) - 2;
  const int64_t plane = ElementCount(std::span(input).subspan(2));
  const int64_t positions = ElementCount(std::span(call.outputs[0].shape()).subspan(2));
  const bool double_grid = call.inputs[1].type() == DataType::kFloat64;
  const std::vector<double> x = ToVector<double>(call.inputs[0]);
  const std::vector<double> grid = ToVector<double>(call.inputs[1]);
  std::vector<double> y(call.outputs[0].element_count());
  for (int64_t point = 0; point < input[0] * positions; ++point) {
    Stencil stencil;
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t extent = input[axis + 2];
      const double position = grid[((point + 1) * axes) - 1 - axis];
      const double at = double_grid ? GridCoordinate(op, position, extent)
                                    : GridCoordinate(op, static_cast<float>(position), extent);
      stencil.AddAxis(extent, GridTerms(op, at, extent));
    }
    for (int64_t channel = 0; channel < input[1]; ++channel) {
      const int64_t index = (point / positions * input[1]) + channel;
      y[(index * positions) + (point % positions)] = stencil.Apply(&x[index * plane]);
    }
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

// The position in [-1, 1] of an element.
double NormalisedPosition(int64_t index, int64_t extent, bool align_corners) {
  const auto i = static_cast<double>(index);
  const auto length = static_cast<double>(extent);
  if (!align_corners) return (((2 * i) + 1) / length) - 1;
  return extent == 1 ? -1 : (2 * i / (length - 1)) - 1;
}

absl::Status RunAffineGrid(const ops::AffineGrid& op, const Call& call) {
  const Shape& output = call.outputs[0].shape();
  const int64_t axes = output.back();
  const int64_t positions = ElementCount(std::span(output).subspan(1, axes));
  const std::vector<double> theta = ToVector<double>(call.inputs[0]);
  std::vector<double> y(call.outputs[0].element_count());
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const int64_t image = i / axes / positions;
    const double* row = &theta[((image * axes) + (i % axes)) * (axes + 1)];
    y[i] = row[axes];
    int64_t rest = i / axes;
    for (int64_t column = 0; column < axes; ++column) {
      const int64_t extent = output[axes - column];
      y[i] += row[column] * NormalisedPosition(rest % extent, extent, op.align_corners);
      rest /= extent;
    }
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

// What one tap reads at one output position. Its offset along axis i is `offsets[i * positions]`.
Stencil DeformedTap(const ops::WindowGeometry& geometry, int64_t tap, int64_t position,
                    const double* offsets) {
  int64_t taps = WindowVolume(geometry, &ops::WindowAxis::kernel);
  const int64_t positions = WindowVolume(geometry, &ops::WindowAxis::output);
  int64_t inner = positions;
  Stencil stencil;
  for (int64_t i = 0; i < std::ssize(geometry); ++i) {
    const ops::WindowAxis& axis = geometry[i];
    taps /= axis.kernel;
    inner /= axis.output;
    const int64_t at = axis.Position(position / inner % axis.output, tap / taps % axis.kernel);
    const double moved = static_cast<double>(at) + offsets[i * positions];
    stencil.AddAxis(axis.input, InterpolationTerms(GridSample::Mode::kLinear, moved));
  }
  return stencil;
}

// The masked samples of one image, as [channels, taps, output positions].
std::vector<double> DeformedColumns(const ops::WindowGeometry& geometry, int64_t channels,
                                    int64_t groups, const double* x, const double* offsets,
                                    const double* mask) {
  const int64_t taps = WindowVolume(geometry, &ops::WindowAxis::kernel);
  const int64_t plane = WindowVolume(geometry, &ops::WindowAxis::input);
  const int64_t positions = WindowVolume(geometry, &ops::WindowAxis::output);
  const int64_t depth = channels / groups;
  std::vector<double> columns(channels * taps * positions);
  for (int64_t row = 0; row < groups * taps; ++row) {
    for (int64_t i = 0; i < positions; ++i) {
      const Stencil stencil = DeformedTap(geometry, row % taps, i,
                                          &offsets[(row * std::ssize(geometry) * positions) + i]);
      const double scale = mask == nullptr ? 1 : mask[(row * positions) + i];
      for (int64_t c = row / taps * depth; c < (row / taps + 1) * depth; ++c) {
        columns[(((c * taps) + (row % taps)) * positions) + i] =
            scale * stencil.Apply(x + (c * plane));
      }
    }
  }
  return columns;
}

absl::Status RunDeformConv(const DeformConv& op, const Call& call) {
  const auto read = [&](size_t index) {
    return call.has(index) ? ToVector<double>(call.inputs[index]) : std::vector<double>();
  };
  const Shape& input = call.inputs[DeformConv::kInput].shape();
  const Shape& weights = call.inputs[DeformConv::kWeights].shape();
  const ops::WindowGeometry geometry = op.conv.Geometry(input, weights);
  const int64_t positions = WindowVolume(geometry, &ops::WindowAxis::output);
  const int64_t depth = ElementCount(std::span(weights).subspan(1));
  const std::vector<double> x = read(DeformConv::kInput);
  const std::vector<double> w = read(DeformConv::kWeights);
  const std::vector<double> offsets = read(DeformConv::kOffsets);
  const std::vector<double> bias = read(DeformConv::kBias);
  const std::vector<double> mask = read(DeformConv::kMask);
  std::vector<double> y(call.outputs[0].element_count());
  for (int64_t image = 0; image < input[0]; ++image) {
    const auto of_image = [&](const std::vector<double>& all) {
      return all.empty() ? nullptr : &all[std::ssize(all) / input[0] * image];
    };
    const std::vector<double> columns = DeformedColumns(
        geometry, input[1], op.offset_group, of_image(x), of_image(offsets), of_image(mask));
    for (int64_t filter = 0; filter < weights[0]; ++filter) {
      const int64_t group = filter / (weights[0] / op.conv.group);
      double* sums = &y[((image * weights[0]) + filter) * positions];
      if (!bias.empty()) std::fill_n(sums, positions, bias[filter]);
      for (int64_t k = 0; k < depth; ++k) {
        const double* samples = &columns[((group * depth) + k) * positions];
        for (int64_t i = 0; i < positions; ++i) sums[i] += w[(filter * depth) + k] * samples[i];
      }
    }
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddSampling(Implementations& implementations) {
  implementations.Add("GridSample", RunGridSample);
  implementations.Add("AffineGrid", RunAffineGrid);
  implementations.Add("DeformConv", RunDeformConv);
}

}  // namespace sennit::reference

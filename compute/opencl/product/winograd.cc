#include "compute/opencl/product/winograd.h"

#include <array>
#include <numbers>

#include "compute/lowering/raw_input.h"

namespace sennit::opencl {
namespace {

constexpr int64_t kWinogradTaps = 3;
// With fewer, the transforms cost more than the products save.
constexpr int64_t kFewestWinogradChannels = 8;

using Filter = std::array<double, kWinogradTaps>;

// The weight of each tap at each point. The points of F(4,3) lose less accuracy than 1 and 2 would.
std::vector<Filter> FilterTransform(int tile) {
  constexpr double kRoot = std::numbers::sqrt2;
  const std::vector<double> points = tile == 2
                                         ? std::vector<double>{0, 1, -1}
                                         : std::vector{0.0, 1 / kRoot, -1 / kRoot, kRoot, -kRoot};
  std::vector<Filter> rows;
  for (const double point : points) {
    double scale = 1;
    for (const double other : points) scale /= other == point ? 1 : point - other;
    rows.push_back({scale, scale * point, scale * point * point});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

// Writes one 3x3 filter's points, `stride` apart.
void TransformFilter(const std::vector<Filter>& transform, const float* filter, float* points,
                     int64_t stride) {
  for (const Filter& down : transform) {
    Filter row{};
    for (int64_t tap = 0; tap < kWinogradTaps * kWinogradTaps; ++tap) {
      row[tap % kWinogradTaps] += down[tap / kWinogradTaps] * filter[tap];
    }
    for (const Filter& across : transform) {
      *points = (across[0] * row[0]) + (across[1] * row[1]) + (across[2] * row[2]);
      points += stride;
    }
  }
}

}  // namespace

bool MayUseWinograd(const KernelRequest& request, const ProductProblem& problem) {
  const auto suits = [](const ops::WindowAxis& axis) {
    return axis.kernel == kWinogradTaps && axis.stride == 1 && axis.dilation == 1;
  };
  return request.options.winograd && request.weight(1) && problem.groups == 1 && suits(problem.y) &&
         suits(problem.x) &&
         std::min(problem.channels, problem.columns) >= kFewestWinogradChannels &&
         !CarriesRawInput(request.graph, request.node.inputs[0]);
}

WinogradConvolution::WinogradConvolution(const ProductProblem& problem, int tile)
    : problem_(problem),
      tile_(tile),
      down_(DivideUp(problem.y.output, tile)),
      across_(DivideUp(problem.x.output, tile)) {
  products_.images = problem.images * down_ * across_;
  products_.channels = problem.channels;
  products_.columns = problem.columns;
  for (int32_t point = 0; point < (tile + 2) * (tile + 2); ++point) {
    products_.batch.push_back({point, point});
  }
}

int64_t WinogradConvolution::scratch_floats() const {
  return products_.products() * products_.rows() * (problem_.channels + problem_.columns);
}

double WinogradConvolution::TransformCycles(const DeviceInfo& device) const {
  const double per_channel = (products_.products() * products_.rows()) + problem_.rows();
  return StreamingCycles(per_channel * problem_.channels, device) +
         StreamingCycles(per_channel * problem_.columns, device);
}

void WinogradConvolution::Launch(KernelBuilder& builder, const KernelRequest& request,
                                 const DeviceInfo& device, const ProductTiling& tiling) const {
  const int64_t patch_count = products_.rows() * problem_.channels;
  const int64_t sum_count = products_.rows() * problem_.columns;
  const DeviceFloats patches = AddScratchFloats(builder, products_.products() * patch_count);
  const DeviceFloats sums = AddScratchFloats(builder, products_.products() * sum_count);

  ProgramSpec program{"product/tail.cl", "product/winograd.cl"};
  program.Define("TILE", tile_).Define("X", request.type(0));
  std::vector<Argument> last_arguments{sums.memory,     sum_count,         down_,
                                       across_,         problem_.y.output, problem_.x.output,
                                       problem_.columns};
  PrepareTail(builder, request, problem_).AppendTo(program, last_arguments);

  builder.LaunchEach(
      program, "transform_patches", patch_count,
      {Input{0}, patches.memory, patch_count, down_, across_, problem_.y.input, problem_.x.input,
       problem_.channels, problem_.y.pad_begin, problem_.x.pad_begin});
  LaunchTiledProduct(builder, device, products_, tiling,
                     {patches, PackWeights(builder, request.weight(1)), {sums}});
  builder.LaunchEach(program, "transform_products", sum_count, std::move(last_arguments));
}

DeviceFloats WinogradConvolution::PackWeights(KernelBuilder& builder, const Tensor& weights) const {
  const int64_t row_length = PaddedColumns(problem_.columns);
  const int64_t point_stride = problem_.channels * row_length;
  const int64_t count = products_.products() * point_stride;
  if (!CheckIndexable(builder, count)) return {};
  const auto pack = [&](std::span<std::byte> packed) {
    const std::vector<float> filters = ToVector<float>(weights);
    const std::vector<Filter> transform = FilterTransform(tile_);
    auto* points = reinterpret_cast<float*>(packed.data());
    for (int64_t channel = 0; channel < problem_.channels; ++channel) {
      for (int64_t column = 0; column < problem_.columns; ++column) {
        TransformFilter(transform, &filters[problem_.WeightIndex(0, 0, channel, column)],
                        points + (channel * row_length) + column, point_stride);
      }
    }
  };
  const std::string format =
      absl::StrFormat("winograd %d points %dx%d", tile_, problem_.channels, problem_.columns);
  return {builder.Pack({weights}, format, count * sizeof(float), pack)};
}

}  // namespace sennit::opencl

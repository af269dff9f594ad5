// Quantised convolutions and matrix products.
#include <algorithm>
#include <utility>

#include "compute/lowering/channels_last.h"
#include "compute/opencl/integer/kernels.h"
#include "compute/opencl/product/problem.h"
#include "graph/ops/quantised_arithmetic.h"

namespace sennit::opencl::integer {
namespace {

using Operands = ops::QuantisedProduct;

constexpr int64_t kChunkChannels = 16;

// Where each weight lies.
struct WeightLayout {
  int64_t Index(int64_t matrix, int64_t column, int64_t tap, int64_t channel) const {
    return (matrix * matrix_stride) + (column * column_stride) + (tap * tap_stride) +
           (channel * channel_stride);
  }

  cl_int matrix_stride, column_stride, tap_stride, channel_stride, stored_channels;
};

// As in product.cl.
struct Product {
  Axis y, x;
  cl_int rows, groups, channels, columns;
  WeightLayout weights;
  cl_uint input_flip, weight_flip, output_flip;
  cl_int weight_zero_step, weight_scale_step;
  cl_int low, high;
};

struct Tile {
  int64_t extent() const { return side * quads * 4; }

  int64_t side;
  int64_t quads;
};

// Largest first.
constexpr auto kTiles = std::to_array<Tile>({{16, 2}, {16, 1}, {8, 1}});

cl_int Narrow(int64_t number) { return static_cast<cl_int>(number); }

WeightLayout OnnxLayout(const ProductProblem& problem) {
  return {Narrow(problem.depth() * problem.columns), Narrow(problem.weight_column_stride), 1,
          Narrow(problem.weight_channel_stride), Narrow(problem.channels)};
}

// [matrix, column, tap, channel], in whole chunks.
WeightLayout TiledLayout(const ProductProblem& problem) {
  const int64_t channels = DivideUp(problem.channels, kChunkChannels) * kChunkChannels;
  const int64_t depth = problem.taps() * channels;
  return {Narrow(problem.columns * depth), Narrow(depth), Narrow(channels), 1, Narrow(channels)};
}

// [tap, group].
WeightLayout DepthwiseLayout(const ProductProblem& problem) {
  return {1, 0, Narrow(problem.groups), 0, 1};
}

void PackWeights(const ProductProblem& problem, std::span<const std::byte> weights,
                 const WeightLayout& layout, std::span<std::byte> packed) {
  for (int64_t line = 0; line < problem.weight_matrices * problem.columns; ++line) {
    const int64_t matrix = line / problem.columns;
    const int64_t column = line % problem.columns;
    for (int64_t tap = 0; tap < problem.taps(); ++tap) {
      for (int64_t channel = 0; channel < problem.channels; ++channel) {
        packed[layout.Index(matrix, column, tap, channel)] =
            weights[problem.WeightIndex(matrix, tap, channel, column)];
      }
    }
  }
}

const ops::OutputBounds& BoundsOf(const Node& node) {
  const auto* product = node.as<ops::QuantisedProduct>();
  return (product != nullptr ? *product : ChannelsLast::Unwrap<ops::QuantisedProduct>(node)).bounds;
}

// The kernels' operands and their `Product`. Constant weights are packed into `layout`.
std::vector<Argument> ProductArguments(const KernelRequest& request, const ProductProblem& problem,
                                       WeightLayout layout, KernelBuilder& builder) {
  std::vector<Argument> arguments;
  for (size_t i = 0; i <= Operands::kOutputZeroPoint; ++i) arguments.emplace_back(Input{i});
  arguments.emplace_back(Output{});
  const Tensor weights = request.weight(Operands::kWeights);
  if (weights && problem.depth() > 0) {
    const int64_t size = 1 + layout.Index(problem.weight_matrices - 1, problem.columns - 1,
                                          problem.taps() - 1, layout.stored_channels - 1);
    const std::string format =
        absl::StrFormat("bytes %d %d %d from %d", layout.matrix_stride, layout.column_stride,
                        layout.tap_stride, problem.weight_channel_stride);
    arguments[Operands::kWeights] =
        builder.Pack({weights}, format, size, [&](std::span<std::byte> packed) {
          PackWeights(problem, weights.bytes(), layout, packed);
        });
  } else {
    layout = OnnxLayout(problem);
  }

  const auto step = [&](size_t input) {
    return request.has(input) && ElementCount(request.shape(input)) > 1 ? 1 : 0;
  };
  const DataType output = request.outputs[0].type;
  const ops::IntegerRange range = request.has(Operands::kOutputScale)
                                      ? BoundsOf(request.node).For(output)
                                      : ops::IntegerRange{};
  arguments.push_back(Argument::Bits(
      Product{Axis(problem.y), Axis(problem.x), Narrow(problem.rows()), Narrow(problem.groups),
              Narrow(problem.channels), Narrow(problem.columns), layout,
              FlipOf(request.type(Operands::kInput)), FlipOf(request.type(Operands::kWeights)),
              FlipOf(output), step(Operands::kWeightZeroPoint), step(Operands::kWeightScale),
              Narrow(range.low), Narrow(range.high)}));
  return arguments;
}

int64_t TileCount(const ProductProblem& problem, Tile tile) {
  return DivideUp(problem.rows(), tile.extent()) * DivideUp(problem.columns, tile.extent()) *
         problem.groups * problem.products();
}

// In proportion to the time: the tiles of the busiest compute unit, each of which multiplies its
// area and loads its edges.
int64_t TileCost(const ProductProblem& problem, Tile tile, const DeviceInfo& device) {
  constexpr int64_t kProductsPerLoad = 64;
  return DivideUp(TileCount(problem, tile), device.compute_units) * tile.extent() *
         (tile.extent() + kProductsPerLoad);
}

Candidate Tiled(const KernelRequest& request, const DeviceInfo& device,
                const ProductProblem& problem, Tile tile) {
  const auto build = [&request, &device, problem, tile](KernelBuilder& builder) {
    std::vector<Argument> arguments =
        ProductArguments(request, problem, TiledLayout(problem), builder);
    arguments.emplace_back(problem.batch.empty()
                               ? SharedBuffer()
                               : builder.Upload(std::as_bytes(std::span(problem.batch))));
    builder.Launch(ByteProgram("integer/product.cl", device)
                       .Define("SIDE", tile.side)
                       .Define("QUADS", tile.quads),
                   "tiled", {static_cast<size_t>(TileCount(problem, tile))},
                   {static_cast<size_t>(tile.side * tile.side)}, std::move(arguments));
  };
  return {absl::StrFormat("int8 tiled %d", tile.extent()), build};
}

Candidate Depthwise(const KernelRequest& request, const DeviceInfo& device,
                    const ProductProblem& problem) {
  const auto build = [&request, &device, problem](KernelBuilder& builder) {
    builder.LaunchEach(ByteProgram("integer/product.cl", device), "depthwise",
                       problem.rows() * DivideUp(problem.groups, 4),
                       ProductArguments(request, problem, DepthwiseLayout(problem), builder));
  };
  return {"int8 depthwise", build};
}

}  // namespace

void ProposeProduct(const KernelRequest& request, const DeviceInfo& device,
                    Candidates& candidates) {
  const std::optional<ProductProblem> problem = ProductProblem::OfQuantised(request);
  if (!problem) return;
  if (problem->is_convolution && problem->channels == 1 && problem->columns == 1) {
    return candidates.push_back(Depthwise(request, device, *problem));
  }
  std::vector<Tile> tiles;
  for (const Tile tile : kTiles) {
    const bool fits = std::cmp_less_equal(tile.side * tile.side, device.largest_group);
    if (fits || tile.side == kTiles.back().side) tiles.push_back(tile);
  }
  std::ranges::sort(tiles, {}, [&](Tile tile) { return TileCost(*problem, tile, device); });
  for (const Tile tile : tiles) candidates.push_back(Tiled(request, device, *problem, tile));
}

}  // namespace sennit::opencl::integer

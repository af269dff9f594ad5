#include "compute/cpu/winograd/tiling.h"

#include <algorithm>

namespace sennit::cpu {
namespace {

// A block's patches and products take half of an L2 of 1 MiB, and the weights stream through the
// rest. Blocks of very few tiles would not repay that stream.
constexpr size_t kBlockFloats = size_t{128} * 1024;
constexpr size_t kFewBlockTiles = 32;
constexpr size_t kManyBlockTiles = 96;

// Costs count vector multiply-adds, and are rough fits to timings on Zen 5.
// One point of one vector of channels, through the input or the output transform.
constexpr double kTransformCost = 6;
// Starting and storing a vector of sums.
constexpr double kSumCost = 3;
// One byte of weights from memory: about 0.23, of which a third hides behind arithmetic.
constexpr double kWeightByteCost = 0.15;

bool SuitsWinograd(const ops::WindowAxis& axis) {
  return axis.kernel == kWinogradKernel && axis.stride == 1 && axis.dilation == 1;
}

// Of a [rows, depth] matrix times the weights of every output channel.
double ProductCost(const ConvProblem& conv, const Microkernels& isa, size_t rows, size_t depth) {
  const auto vectors = static_cast<double>(DivideUp(conv.output_channels, isa.lanes));
  const auto column_bytes = static_cast<double>(depth * isa.lanes * sizeof(float));
  return vectors * ((static_cast<double>(rows) * (static_cast<double>(depth) + kSumCost)) +
                    (column_bytes * kWeightByteCost));
}

double WinogradCost(const ConvProblem& conv, const Microkernels& isa,
                    const WinogradTiling& tiling) {
  const size_t vectors =
      DivideUp(conv.window.channels, isa.lanes) + DivideUp(conv.output_channels, isa.lanes);
  return static_cast<double>(tiling.transforms->points()) *
         (ProductCost(conv, isa, tiling.tiles, conv.window.channels) +
          (static_cast<double>(tiling.tiles * vectors) * kTransformCost));
}

}  // namespace

WinogradTiling::WinogradTiling(const ConvProblem& conv, const WinogradTransforms& size,
                               const Microkernels& isa)
    : transforms(&size),
      down(DivideUp(conv.window.y.output, size.tile)),
      across(DivideUp(conv.window.x.output, size.tile)),
      tiles(conv.window.images * down * across) {
  const size_t tile_floats = size.points() * (conv.window.channels + isa.gemm_columns);
  block_tiles =
      std::min(tiles, std::clamp(kBlockFloats / tile_floats, kFewBlockTiles, kManyBlockTiles));
}

std::optional<WinogradTiling> ChooseWinogradTiling(const ConvProblem& conv, const Microkernels& isa,
                                                   double rival_speed) {
  const ImageWindow& window = conv.window;
  if (conv.groups != 1 || !SuitsWinograd(window.y) || !SuitsWinograd(window.x)) return {};
  std::optional<WinogradTiling> best;
  double least =
      ProductCost(conv, isa, window.output_pixels(), window.taps() * window.channels) / rival_speed;
  for (const WinogradTransforms& size : isa.winograd->sizes) {
    const WinogradTiling tiling(conv, size, isa);
    const double cost = WinogradCost(conv, isa, tiling);
    if (cost >= least) continue;
    least = cost;
    best = tiling;
  }
  return best;
}

}  // namespace sennit::cpu

#include "compute/opencl/product/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl {
namespace {

// The costs in this file are in cycles. They are a least-squares fit to an H100's times for 200
// shapes with every tile and several splits, with the weights not yet in its cache.
constexpr auto kProductTiles = std::to_array<ProductTile>({
    {128, 64, 16, 8, 8, 1, 1.38},
    {64, 64, 16, 8, 8, 2, 1.39},
    {64, 64, 16, 8, 4, 1, 1.55},
    {32, 64, 32, 8, 4, 2, 1.64},
    {64, 32, 16, 4, 4, 1, 1.78},
    {32, 32, 32, 4, 4, 2, 1.94},
    {32, 32, 16, 4, 4, 1, 2.00},
    {16, 32, 64, 4, 4, 8, 2.37},
});
// A CPU runs a group's work-items in turn, so it wants few that each do much. One tile for every
// shape also spares its slow compiler.
constexpr ProductTile kCpuTile = {32, 32, 32, 8, 8, 1, 1.5};
constexpr ProductTile kSmallestTile = {16, 16, 8, 4, 4, 1, 4};

// Of one compute unit.
constexpr double kLanes = 128;
constexpr double kRegisters = 65536;
// The least that a launch adds to those around it.
constexpr double kLaunchCycles = 5700;
// A group waits this long for each step's operands, and then for its output to leave.
constexpr double kStepLatency = 780;
constexpr double kLastLatency = 1500;
// The share of a work-item's cycles that cannot hide its own group's waits.
constexpr double kExposedShare = 0.35;
// For a work-item to finish a sum, and to find a quad of a window, whole or element by element.
constexpr double kFinishCycles = 22;
constexpr double kWideWindowCycles = 6;
constexpr double kNarrowWindowCycles = 83;
// Floats that each unit moves in a cycle, if they are in memory or have just been written.
constexpr double kMemoryRate = 2.5;
constexpr double kCacheRate = 4.2;
// Mali and Intel GPUs have too few registers for more sums, and nothing tells a device's number.
constexpr int kMostPortableSums = 32;
constexpr double kSpillSlowdown = 2;

size_t LocalBytes(const ProductTile& tile) {
  const int buffers = 2 * ((tile.depth * (tile.rows + tile.columns + 1)) + 32);
  const int sums = tile.slices > 1 ? tile.slices * tile.rows * tile.columns : 0;
  return std::max(buffers, sums) * sizeof(float);
}

// For one work-item's instructions, from start to end.
double ItemCycles(const ProductProblem& problem, const ProductTiling& tiling,
                  const DeviceInfo& device) {
  const ProductTile& tile = tiling.tile;
  double per_depth = tile.cycles_per_product * tile.item_sums() / tile.slices;
  if (device.is_gpu && device.nvidia_capability == 0 && tile.item_sums() > kMostPortableSums) {
    per_depth *= kSpillSlowdown;
  }
  if (!problem.is_pointwise()) {
    const double quads = tile.rows / 4.0 / tile.items();
    per_depth += quads * (problem.channels % 4 == 0 ? kWideWindowCycles : kNarrowWindowCycles);
  }
  return (per_depth * tiling.split_depth) + (kFinishCycles * tile.item_sums());
}

double EstimateCycles(const ProductProblem& problem, const ProductTiling& tiling,
                      const DeviceInfo& device) {
  const ProductTile& tile = tiling.tile;
  const int64_t products = problem.products() * problem.groups;
  const int64_t groups = products * tiling.splits * DivideUp(problem.rows(), tile.rows) *
                         DivideUp(problem.columns, tile.columns);
  const double unit_groups = DivideUp(groups, device.compute_units);
  const double item_cycles = ItemCycles(problem, tiling, device);
  const double busy = unit_groups * tile.items() / kLanes * item_cycles;

  const double item_registers = 36 + (1.75 * tile.item_sums());
  const double resident_groups = std::floor(kRegisters / (tile.items() * item_registers));
  const double waiting =
      std::ceil(unit_groups / resident_groups) * ((kStepLatency * tiling.split_depth / tile.depth) +
                                                  kLastLatency + (kExposedShare * item_cycles));

  const double pixels = 1.0 * problem.images * problem.y.input * problem.x.input;
  const double inputs =
      products * ((pixels * problem.channels) + (1.0 * problem.depth() * problem.columns));
  const double outputs = 1.0 * products * problem.rows() * problem.columns;
  const int tail_passes = problem.residual ? 2 : 1;
  const double moving = (inputs + (outputs * (tiling.splits > 1 ? tiling.splits : tail_passes))) /
                        (kMemoryRate * device.compute_units);

  // The three overlap, but not perfectly.
  const double cycles =
      kLaunchCycles + std::cbrt(std::pow(busy, 3) + std::pow(waiting, 3) + std::pow(moving, 3));
  if (tiling.splits == 1) return cycles;
  return cycles + StreamingCycles(outputs * (tiling.splits + tail_passes), device);
}

ProductTiling MakeTiling(const ProductProblem& problem, const ProductTile& tile, int64_t splits,
                         const DeviceInfo& device) {
  const int64_t steps = std::max<int64_t>(DivideUp(problem.depth(), tile.depth), 1);
  const int64_t split_steps = DivideUp(steps, splits);
  ProductTiling tiling{tile, DivideUp(steps, split_steps), split_steps * tile.depth};
  tiling.cycles = EstimateCycles(problem, tiling, device);
  return tiling;
}

}  // namespace

std::string ProductTiling::name() const {
  std::string name =
      absl::StrFormat("%dx%dx%d/%d", tile.rows, tile.columns, tile.depth, tile.slices);
  if (splits > 1) absl::StrAppendFormat(&name, " split %d", splits);
  return name;
}

std::vector<ProductTiling> RankTilings(const ProductProblem& problem, const DeviceInfo& device) {
  std::vector<ProductTiling> tilings;
  for (const ProductTile& tile : kProductTiles) {
    if (std::cmp_greater(tile.items(), device.largest_group)) continue;
    if (LocalBytes(tile) > device.local_bytes) continue;
    tilings.push_back(MakeTiling(problem, tile, 1, device));
    ProductTiling best = MakeTiling(problem, tile, 2, device);
    for (const int64_t splits : {3, 4, 6, 8, 12, 16, 24, 32}) {
      const ProductTiling tiling = MakeTiling(problem, tile, splits, device);
      if (tiling.cycles < best.cycles) best = tiling;
    }
    if (best.splits > 1) tilings.push_back(best);
  }
  if (!device.is_gpu && LocalBytes(kCpuTile) <= device.local_bytes) {
    tilings.push_back(MakeTiling(problem, kCpuTile, 1, device));
    tilings.back().cycles = std::ranges::min(tilings, {}, &ProductTiling::cycles).cycles - 1;
  }
  std::ranges::sort(tilings, {}, &ProductTiling::cycles);
  tilings.push_back(MakeTiling(problem, kSmallestTile, 1, device));
  return tilings;
}

double StreamingCycles(double floats, const DeviceInfo& device) {
  return kLaunchCycles + (floats / (kCacheRate * device.compute_units));
}

}  // namespace sennit::opencl

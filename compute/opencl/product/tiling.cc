#include "compute/opencl/product/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl {
namespace {

constexpr auto kProductTiles = std::to_array<ProductTile>({
    {128, 128, 8, 8, 8},
    {128, 64, 16, 8, 8},
    {128, 32, 16, 8, 4},
    {64, 64, 16, 8, 4},
    {64, 64, 8, 8, 8},
    {32, 32, 64, 4, 4, 4},
    {32, 32, 16, 4, 4},
    {8, 32, 64, 4, 4, 16},
});
// A CPU runs a group's work-items in turn, so it wants few that each do much. One tile for every
// shape also spares its slow compiler.
constexpr ProductTile kCpuTile = {32, 32, 32, 8, 8};
constexpr ProductTile kSmallestTile = {16, 16, 8, 4, 4};

constexpr double kLanes = 128;
constexpr double kLaunchCycles = 4000;
constexpr double kStepCycles = 700;
constexpr double kFloatsPerCycle = 2.8;

size_t LocalBytes(const ProductTile& tile) {
  const int buffers = 2 * ((tile.depth * (tile.rows + tile.columns + 1)) + 32);
  const int sums = tile.slices > 1 ? tile.slices * tile.rows * tile.columns : 0;
  return std::max(buffers, sums) * sizeof(float);
}

double EstimateCycles(const ProductProblem& problem, const ProductTiling& tiling,
                      const DeviceInfo& device) {
  const ProductTile& tile = tiling.tile;
  const int64_t products = problem.products() * problem.groups;
  const int64_t groups = products * tiling.splits * DivideUp(problem.rows(), tile.rows) *
                         DivideUp(problem.columns, tile.columns);
  const double per_unit = DivideUp(groups, device.compute_units);
  const double sums = tile.item_rows * tile.item_columns;
  const double resident = std::floor(65536 / (tile.items() * (sums + 60)));
  const double steps = tiling.split_depth / tile.depth;
  const double item_step = (1.0 * tile.depth / tile.slices * (sums + 12)) + 60;
  const double item_cycles = (steps * item_step) + (5 * sums) + 200;
  const double busy = per_unit * tile.items() / kLanes * item_cycles;
  const double waiting = std::ceil(per_unit / resident) * (steps + 2) * kStepCycles;
  const double outputs = 1.0 * products * problem.rows() * problem.columns;
  const double cycles = kLaunchCycles + std::hypot(busy, waiting);
  if (tiling.splits == 1) return cycles;
  return cycles + StreamingCycles(outputs * 2 * tiling.splits, device);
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
  std::string name = absl::StrFormat("%dx%dx%d", tile.rows, tile.columns, tile.depth);
  if (tile.slices > 1) absl::StrAppendFormat(&name, "/%d", tile.slices);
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
  return kLaunchCycles + (floats / (kFloatsPerCycle * device.compute_units));
}

}  // namespace sennit::opencl

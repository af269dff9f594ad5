#include "compute/opencl/tensor_core/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

namespace sennit::opencl::tensor_core {
namespace {

// Each ring is under the 48 KiB of local memory that NVIDIA's driver allows.
constexpr auto kWarpTiles = std::to_array<WarpTile>({
    {1, 4, 4, 1, 2, 3},  // 64 x 128
    {4, 1, 2, 2, 2, 3},  // 128 x 64
    {2, 2, 2, 1, 4, 2},  // 64 x 64
    {4, 1, 2, 1, 2, 4},  // 128 x 32
    {2, 2, 1, 1, 4, 3},  // 32 x 64
    {2, 1, 1, 1, 4, 4},  // 32 x 32
});

// A shorter part would spend its time filling the ring.
constexpr int64_t kFewestPartChunks = 24;

// In cycles of a compute unit, fitted to timings on an H100. For each chunk of the depth:
constexpr double kCyclesPerSum = 0.0042;
constexpr double kCyclesPerCopy = 0.19;
constexpr double kLatencyPerWarpSum = 0.01;
// For each tile:
constexpr double kCyclesPerStore = 0.087;
constexpr double kCyclesPerRow = 4.4;
// From the start of a copy until it can be read. Weights are seldom in the cache.
constexpr double kCopyLatency = 500;
constexpr double kAddPartsCycles = 17000;

int64_t CountTiles(const ChunkedProduct& product, const WarpTile& tile) {
  return product.groups * DivideUp(product.rows(), tile.rows()) *
         DivideUp(product.columns, tile.columns());
}

// A unit with many groups is bound by their work, and one with few by a single warp's waits.
double EstimateCycles(const ChunkedProduct& product, const WarpTiling& tiling, int units) {
  const WarpTile& tile = tiling.tile;
  const double groups = DivideUp(CountTiles(product, tile) * tiling.parts, units);
  const double sums = tile.rows() * tile.columns();
  const double chunk_work =
      (sums * kCyclesPerSum) + ((tile.rows() + tile.columns()) * kCyclesPerCopy);
  const double tile_work =
      (tiling.part_chunks * chunk_work) + (sums * kCyclesPerStore) + (tile.rows() * kCyclesPerRow);
  const double chunk_wait = (kCopyLatency / (tile.step_chunks() * (tile.stages - 1.0))) +
                            (sums / tile.warps() * kLatencyPerWarpSum);
  return std::hypot(groups * tile_work, tiling.part_chunks * chunk_wait) +
         (tiling.parts > 1 ? kAddPartsCycles : 0);
}

}  // namespace

std::span<const WarpTile> WarpTiles() { return kWarpTiles; }

// Sums of parts are stored in whole chunks, so a ragged output has only one.
WarpTiling::WarpTiling(const ChunkedProduct& product, const WarpTile& tile, int64_t most_parts)
    : tile(tile),
      part_chunks(tile.step_chunks() *
                  DivideUp(product.depth_chunks(),
                           tile.step_chunks() * (product.has_ragged_output() ? 1 : most_parts))),
      parts(DivideUp(product.depth_chunks(), part_chunks)) {}

std::string WarpTiling::Name() const {
  std::string name = absl::StrFormat("tensor %dx%d", tile.rows(), tile.columns());
  if (parts > 1) absl::StrAppendFormat(&name, " split %d", parts);
  return name;
}

std::vector<WarpTiling> RankWarpTilings(const ChunkedProduct& product, const DeviceInfo& device) {
  const int64_t most_parts = std::max<int64_t>(product.depth_chunks() / kFewestPartChunks, 1);
  std::multimap<double, WarpTiling> by_cycles;
  for (const WarpTile& tile : WarpTiles()) {
    int64_t last_parts = 0;
    // No split, and then splits that give each unit this many groups.
    for (const int64_t groups : {0, 1, 4}) {
      const int64_t parts = groups * device.compute_units / CountTiles(product, tile);
      const WarpTiling tiling(product, tile, std::clamp<int64_t>(parts, 1, most_parts));
      if (std::exchange(last_parts, tiling.parts) == tiling.parts) continue;
      by_cycles.emplace(EstimateCycles(product, tiling, device.compute_units), tiling);
    }
  }
  std::vector<WarpTiling> tilings;
  tilings.reserve(by_cycles.size());
  for (const auto& [cycles, tiling] : by_cycles) tilings.push_back(tiling);
  return tilings;
}

}  // namespace sennit::opencl::tensor_core

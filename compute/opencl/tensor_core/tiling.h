// The ways to share a product out among a GPU's warps.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compute/opencl/tensor_core/chunked_product.h"

namespace sennit::opencl::tensor_core {

// One program's block of the output. multiply.cl explains the terms.
struct WarpTile {
  int warps() const { return warps_down * warps_across; }
  int64_t items() const { return int64_t{32} * warps(); }
  int64_t rows() const { return int64_t{16} * warps_down * bands; }
  int64_t columns() const { return kStripColumns * warps_across * strips; }
  int64_t step_chunks() const { return int64_t{2} * slices; }

  int warps_down;
  int warps_across;
  int bands;
  int strips;
  int slices;
  int stages;
};

// Largest first.
std::span<const WarpTile> WarpTiles();

struct WarpTiling {
  // Cuts the depth into at most `most_parts`.
  WarpTiling(const ChunkedProduct& product, const WarpTile& tile, int64_t most_parts);

  std::string Name() const;

  WarpTile tile;
  // A multiple of the step.
  int64_t part_chunks;
  int64_t parts;
};

// Those worth trying, with the likeliest to be fastest first.
std::vector<WarpTiling> RankWarpTilings(const ChunkedProduct& product, const DeviceInfo& device);

}  // namespace sennit::opencl::tensor_core

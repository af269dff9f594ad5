// How a product is divided among groups, and how long that is likely to take.
#pragma once

#include <string>
#include <vector>

#include "compute/opencl/product/problem.h"
#include "compute/opencl/runtime/device_info.h"

namespace sennit::opencl {

// The shape of one group's work; see tiled.cl. All are powers of two.
struct ProductTile {
  int items() const { return rows / item_rows * (columns / item_columns) * slices; }

  int rows;
  int columns;
  int depth;
  int item_rows;
  int item_columns;
  int slices = 1;
};

struct ProductTiling {
  // Such as "32x32/4 split 2", for 4 slices.
  std::string name() const;

  ProductTile tile;
  // How many groups share the depth of each tile. Several need a second launch to add their sums.
  int64_t splits = 1;
  // A multiple of the tile's depth.
  int64_t split_depth;
  // An estimate, in the device's cycles.
  double cycles = 0;
};

// Those that fit the device, cheapest first, except that the last asks the least of it.
std::vector<ProductTiling> RankTilings(const ProductProblem& problem, const DeviceInfo& device);

// The estimate for a launch that only reads and writes this many floats.
double StreamingCycles(double floats, const DeviceInfo& device);

}  // namespace sennit::opencl

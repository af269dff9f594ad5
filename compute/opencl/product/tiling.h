// How a product is divided among groups, and how long that is likely to take.
#pragma once

#include <string>
#include <vector>

#include "compute/opencl/product/problem.h"
#include "compute/opencl/runtime/device_info.h"

namespace sennit::opencl {

// The shape of one group's work; see tiled.cl.
struct ProductTile {
  int items() const { return rows / item_rows * (columns / item_columns) * slices; }
  int item_sums() const { return item_rows * item_columns; }

  int rows;
  int columns;
  int depth;
  int item_rows;
  int item_columns;
  int slices;
  // What a multiply-add costs a work-item in a busy compute unit, with its share of the loads.
  double cycles_per_product;
};

struct ProductTiling {
  // Such as "32x64x32/2 split 4": rows, columns, depth and slices, then splits.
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

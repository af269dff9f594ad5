#include "compute/opencl/product/tiled_product.h"

#include <algorithm>
#include <bit>

namespace sennit::opencl {
namespace {

// These three are as in tiled.cl.
struct Factor {
  explicit Factor(int64_t number)
      : value(std::max<int64_t>(number, 1)), shift(std::bit_width(value - 1)) {
    multiplier = ((((uint64_t{1} << shift) - value) << 32) / value) + 1;
  }

  cl_uint value;
  cl_uint multiplier;
  cl_uint shift;
};

struct LayoutAxis {
  explicit LayoutAxis(const ops::WindowAxis& axis)
      : output(axis.output),
        kernel(axis.kernel),
        input(axis.input),
        stride(axis.stride),
        dilation(axis.dilation),
        pad(axis.pad_begin) {}

  Factor output;
  Factor kernel;
  cl_int input;
  cl_int stride;
  cl_int dilation;
  cl_int pad;
};

struct ProductLayout {
  ProductLayout(const ProductProblem& problem, const ProductTiling& tiling)
      : y(problem.y),
        x(problem.x),
        channels(problem.channels),
        column_tiles(DivideUp(problem.columns, tiling.tile.columns)),
        row_tiles(DivideUp(problem.rows(), tiling.tile.rows)),
        splits(tiling.splits),
        rows(problem.rows()),
        columns(problem.columns),
        depth(problem.depth()),
        split_depth(tiling.split_depth),
        a_pixel_stride(problem.groups * problem.channels),
        a_product_stride(problem.channels * (problem.batch.empty() ? 1 : rows)),
        y_row_stride(problem.groups * columns),
        y_product_stride(columns * (problem.batch.empty() ? 1 : rows)),
        y_split_stride(problem.products() * rows * y_row_stride),
        bias_product_stride(problem.batch.empty() ? columns : 0) {}

  LayoutAxis y;
  LayoutAxis x;
  Factor channels;
  Factor column_tiles;
  Factor row_tiles;
  Factor splits;
  cl_int rows;
  cl_int columns;
  cl_int depth;
  cl_int split_depth;
  cl_int a_pixel_stride;
  cl_int a_product_stride;
  cl_int y_row_stride;
  cl_int y_product_stride;
  cl_int y_split_stride;
  cl_int bias_product_stride;
};

// Null if nothing is broadcast.
SharedBuffer UploadPairs(KernelBuilder& builder, const ProductProblem& problem) {
  for (int32_t product = 0; const auto [a, b] : problem.batch) {
    if (a != product || b != product)
      return builder.Upload(std::as_bytes(std::span(problem.batch)));
    ++product;
  }
  return nullptr;
}

ProgramSpec TiledProgram(const DeviceInfo& device, const ProductProblem& problem,
                         const ProductTile& tile, const ProductOperands& operands) {
  ProgramSpec program{"product/tail.cl", "product/tiled.cl"};
  program.Define("TILE_ROWS", tile.rows)
      .Define("TILE_COLUMNS", tile.columns)
      .Define("TILE_DEPTH", tile.depth)
      .Define("ITEM_ROWS", tile.item_rows)
      .Define("ITEM_COLUMNS", tile.item_columns)
      .Define("SLICES", tile.slices)
      .Define("A", operands.a.type)
      .Define("B", operands.b.type)
      .Define("HALF_ARITHMETIC", operands.half_arithmetic)
      .Define("WINDOWS", !problem.is_pointwise())
      .Define("WIDE_A", problem.channels % 4 == 0)
      .Define("WIDE_Y", problem.columns % 4 == 0)
      .Define("ON_CPU", !device.is_gpu);
  return program;
}

}  // namespace

void LaunchTiledProduct(KernelBuilder& builder, const DeviceInfo& device,
                        const ProductProblem& problem, const ProductTiling& tiling,
                        const ProductOperands& operands) {
  const ProductLayout layout(problem, tiling);
  const int64_t outputs = layout.y_split_stride;
  const ProductTail tail = tiling.splits == 1
                               ? operands.tail
                               : ProductTail{AddScratchFloats(builder, tiling.splits * outputs)};
  ProgramSpec program = TiledProgram(device, problem, tiling.tile, operands);
  std::vector<Argument> arguments{Argument::Bits(layout), operands.a.memory, operands.b.memory,
                                  UploadPairs(builder, problem)};
  tail.AppendTo(program, arguments);
  const size_t groups = problem.products() * problem.groups * tiling.splits *
                        layout.row_tiles.value * layout.column_tiles.value;
  builder.Launch(program, "tiled_product", {groups}, {static_cast<size_t>(tiling.tile.items())},
                 std::move(arguments));
  if (tiling.splits == 1) return;

  ProgramSpec join{"product/tail.cl", "product/splits.cl"};
  arguments = {tail.y.memory, tiling.splits, outputs, layout.y_row_stride};
  operands.tail.AppendTo(join, arguments);
  builder.LaunchEach(join, "join_splits", outputs, std::move(arguments));
}

}  // namespace sennit::opencl

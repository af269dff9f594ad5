#include "compute/cpu/gemm/gemm.h"

#include <algorithm>

#include "compute/cpu/fused_tail.h"

namespace sennit::cpu {
namespace {

// An L2 of 1 MiB holds a block of A, a slab of a panel and the next slab. On Zen 5, halving the
// block makes no measurable difference, and cutting a depth of 768 in two costs about 2%.
constexpr size_t kBlockOfAFloats = size_t{96} * 1024;
constexpr size_t kSlabDepth = 768;
// Fewer rows than this do not repay reading B again.
constexpr size_t kFewTaskRows = 64;
constexpr size_t kManyTaskRows = 240;
// Multiply-adds that repay handing a task to another thread.
constexpr size_t kLeastTaskWork = size_t{1} << 15;

struct TaskGrid {
  size_t row_blocks;
  size_t slices;
};

// Threads that divide the rows each read all of B, and threads that divide the columns each read
// all of A, so the larger of the two is cut first.
TaskGrid ChooseGrid(const Panels& b, size_t products, size_t rows, size_t threads) {
  const size_t tiles = DivideUp(rows, b.isa().gemm_rows);
  TaskGrid grid{DivideUp(tiles, MaxTaskRows(b) / b.isa().gemm_rows), 1};
  const size_t work = rows * b.size();
  if (threads == 1 || work < 2 * kLeastTaskWork) return grid;

  const size_t wanted =
      std::min(DivideUp(threads * kTasksPerThread, products), work / kLeastTaskWork);
  if (rows >= b.columns()) {
    grid.row_blocks = std::max(grid.row_blocks, std::min(wanted, rows / kFewTaskRows));
  }
  grid.slices = std::min(b.count(), DivideUp(wanted, grid.row_blocks));
  while (products * grid.row_blocks * grid.slices % threads != 0 && grid.row_blocks < tiles &&
         grid.slices < threads * kTasksPerThread) {
    ++grid.row_blocks;
  }
  return grid;
}

// Cuts a deep panel into slabs: runs of whole taps, or else parts of one tap. Sums pass from slab
// to slab through C.
void MultiplySlabs(const Panels& b, size_t panel, BlockMultiplier multiply,
                   const GemmBlock& whole) {
  const size_t column = b.ColumnsOf(panel).begin;
  if (b.taps() * b.depth() <= kSlabDepth) return multiply(whole, column, true);
  const size_t depth_parts = DivideUp(b.depth(), kSlabDepth);
  const size_t tap_parts = std::min(b.taps(), DivideUp(b.taps() * b.depth(), kSlabDepth));
  GemmBlock slab = whole;
  slab.tail = {.bias = whole.tail.bias, .addend = whole.tail.addend};
  for (size_t t = 0; t < tap_parts; ++t) {
    const Range taps = Share(b.taps(), t, tap_parts);
    for (size_t d = 0; d < depth_parts; ++d) {
      const Range depth = Share(b.depth(), d, depth_parts);
      slab.taps = taps.size();
      slab.depth = depth.size();
      slab.a = OffsetOrNull(whole.a, depth.begin);
      if (whole.a_taps != nullptr) slab.a_taps = whole.a_taps + (taps.begin * whole.rows);
      slab.a_offset = depth.begin;
      const bool is_last = taps.end == b.taps() && depth.end == b.depth();
      if (is_last) {
        slab.tail.min = whole.tail.min;
        slab.tail.max = whole.tail.max;
      }
      multiply(slab, column, is_last);
      slab.b += slab.taps * slab.depth * b.RowLength(panel);
      slab.tail = {.addend = whole.c};
    }
  }
}

}  // namespace

size_t MaxTaskRows(const Panels& b) {
  // The taps of neighbouring rows overlap, so a row adds far less than all its taps to the block.
  const size_t row_floats = std::max<size_t>(b.depth() * DivideUp(b.taps(), 4), 1);
  return AlignUp(std::clamp(kBlockOfAFloats / row_floats, kFewTaskRows, kManyTaskRows),
                 b.isa().gemm_rows);
}

void ForEachGemmTask(ThreadPool& pool, const Panels& b, size_t products, size_t rows,
                     absl::FunctionRef<void(const GemmTask& task, int thread)> body) {
  const TaskGrid grid = ChooseGrid(b, products, rows, pool.threads());
  const size_t tile = b.isa().gemm_rows;
  const size_t per_product = grid.row_blocks * grid.slices;
  const bool by_rows = rows >= b.columns();
  pool.ParallelFor(products * per_product, [&](size_t task, int thread) {
    const size_t cell = task % per_product;
    const size_t block = by_rows ? cell / grid.slices : cell % grid.row_blocks;
    const size_t slice = by_rows ? cell % grid.slices : cell / grid.row_blocks;
    const Range tiles = Share(DivideUp(rows, tile), block, grid.row_blocks);
    body({.product = task / per_product,
          .rows = {tiles.begin * tile, std::min(tiles.end * tile, rows)},
          .panels = Share(b.count(), slice, grid.slices)},
         thread);
  });
}

void Multiply(const Panels& b, const GemmTask& task, const GemmOperands& operands) {
  Multiply(b, task, operands, [&](const GemmBlock& block, size_t, bool) { b.isa().gemm(block); });
}

void Multiply(const Panels& b, const GemmTask& task, const GemmOperands& operands,
              BlockMultiplier multiply) {
  for (size_t panel = task.panels.begin; panel < task.panels.end; ++panel) {
    const Range columns = b.ColumnsOf(panel);
    MultiplySlabs(
        b, panel, multiply,
        {.rows = task.rows.size(),
         .columns = columns.size(),
         .taps = b.taps(),
         .depth = b.depth(),
         .a = operands.a,
         .a_stride = operands.a_stride,
         .a_taps = operands.a_taps,
         .b = operands.packed_b + b.Offset(panel),
         .c = operands.c + columns.begin,
         .c_stride = operands.c_stride,
         .tail = MakeTail(OffsetOrNull(operands.bias, columns.begin),
                          OffsetOrNull(operands.residual, columns.begin), operands.activation)});
  }
  if (!NeedsOwnPass(operands.activation)) return;
  const Range columns{b.ColumnsOf(task.panels.begin).begin, b.ColumnsOf(task.panels.end - 1).end};
  // Rows that adjoin go in one call, since a narrow one alone would leave most of a vector idle.
  const size_t run = columns.size() == operands.c_stride ? task.rows.size() : 1;
  for (size_t row = 0; row < task.rows.size(); row += run) {
    float* c = operands.c + (row * operands.c_stride) + columns.begin;
    b.isa().activate(operands.activation, c, run * columns.size(), c);
  }
}

}  // namespace sennit::cpu

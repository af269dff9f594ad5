#include "compute/cpu/integer/product.h"

#include <algorithm>

#include "compute/cpu/fused_tail.h"

namespace sennit::cpu {
namespace {

bool IsSigned(RowForm form) { return form == RowForm::kSigned || form == RowForm::kSignedPairs; }

}  // namespace

IntegerProduct::IntegerProduct(const Microkernels& isa, std::string_view method,
                               const KernelRequest& request, const ops::QuantisedProduct& op,
                               IntegerWeights weights)
    : IsaKernel(isa, method),
      integers_(*isa.integer),
      input_(request.type(ops::QuantisedProduct::kInput), ops::QuantisedProduct::kInputScale,
             ops::QuantisedProduct::kInputZeroPoint),
      weights_(std::move(weights)),
      output_type_(request.outputs[0].type),
      output_(output_type_ == DataType::kInt8 ? output_type_ : DataType::kUint8,
              ops::QuantisedProduct::kOutputScale, ops::QuantisedProduct::kOutputZeroPoint,
              op.bounds) {
  traits_.scratch_bytes = weights_.scratch_bytes();
}

IntegerEnding IntegerProduct::MakeEnding(const KernelArgs& args) const {
  const ByteFormat input = input_.Read(args);
  IntegerEnding ending{.kind = IntegerEnding::Kind::kBytes,
                       .input_zero_point = input.unsigned_zero_point(),
                       .input_scale = input.scale,
                       .output = output_.Read(args)};
  if (output_type_ == DataType::kInt32) ending.kind = IntegerEnding::Kind::kSums;
  if (output_type_ == DataType::kFloat32) ending.kind = IntegerEnding::Kind::kFloats;
  return ending;
}

IntegerGemm::IntegerGemm(const Microkernels& isa, std::string_view method,
                         const KernelRequest& request, const ops::QuantisedProduct& op,
                         IntegerWeights weights, const Geometry& geometry)
    : IntegerProduct(isa, method, request, op, std::move(weights)), geometry_(geometry) {
  const RowForm form = integers_.row_form;
  const bool is_signed = request.type(ops::QuantisedProduct::kInput) == DataType::kInt8;
  flip_ = is_signed != IsSigned(form) ? kSignBit : 0;
  const size_t depth = weights_.padded_rows();
  const bool is_padded = geometry.gathers || depth == weights_.shape().rows();
  if (flip_ != 0 || !is_padded || form == RowForm::kWide || form == RowForm::kSignedPairs) {
    arranged_stride_ = form == RowForm::kWide ? 2 * depth : depth;
  }

  // A block of A shares an L2 with two panels. Fewer rows do not repay reading B again.
  constexpr size_t kBlockBytes = size_t{256} * 1024;
  constexpr size_t kFewRows = 64;
  constexpr size_t kManyRows = 240;
  const size_t rows = std::clamp(kBlockBytes / depth, kFewRows, kManyRows);
  task_rows_ = AlignUp(std::min(rows, geometry.rows), integers_.tile_rows);
  arranged_offset_ = geometry.gathers ? AlignUp((task_rows_ * depth) + kRowSlack) : 0;
  row_sums_offset_ = arranged_offset_ + AlignUp((task_rows_ * arranged_stride_) + kRowSlack);
  traits_.thread_scratch_bytes = row_sums_offset_ + (task_rows_ * sizeof(int32_t));
}

// Threads that divide the rows each read all of B, and threads that divide the columns each prepare
// all of A, so the larger of the two is cut.
IntegerGemm::Grid IntegerGemm::ChooseGrid(size_t threads) const {
  // Multiply-adds that repay handing a task to another thread.
  constexpr size_t kLeastWork = size_t{1} << 17;
  const WeightShape& b = weights_.shape();
  Grid grid{DivideUp(geometry_.rows, task_rows_), 1};
  const size_t work = geometry_.rows * b.rows() * b.columns;
  threads = std::min(DivideUp(threads, b.matrices), work / kLeastWork);
  if (threads <= 1) return grid;
  if (geometry_.rows < b.columns) {
    grid.slices = std::min(DivideUp(b.columns, integers_.panel_columns), threads);
  }
  grid.row_blocks = std::min(AlignUp(grid.row_blocks, DivideUp(threads, grid.slices)),
                             DivideUp(geometry_.rows, integers_.tile_rows));
  return grid;
}

void IntegerGemm::PrepareRows(Rows rows, const ByteFormat& input, bool needs_sums, uint8_t* scratch,
                              IntegerGemmBlock& block) const {
  const size_t depth = weights_.shape().rows();
  if (needs_sums) {
    auto* sums = reinterpret_cast<int32_t*>(scratch + row_sums_offset_);
    for (size_t r = 0; r < block.rows; ++r) {
      sums[r] = integers_.sum(rows.first + (r * rows.stride), input, depth);
    }
    block.row_sums = sums;
  }
  if (arranged_stride_ != 0) {
    uint8_t* arranged = scratch + arranged_offset_;
    integers_.arrange_rows(rows.first, rows.stride, block.rows, depth, flip_, arranged,
                           arranged_stride_);
    rows = {arranged, arranged_stride_};
  }
  block.a = rows.first;
  block.a_stride = rows.stride;
}

void IntegerGemm::Multiply(const KernelArgs& args, FindRows find_rows,
                           const FloatTail& tail) const {
  const WeightShape& b = weights_.shape();
  const std::byte* packed = weights_.Get(args);
  const ByteFormat input = input_.Read(args);
  IntegerEnding shared = MakeEnding(args);
  if (IsSigned(integers_.row_form)) shared.input_zero_point -= kSignBit;

  const auto run = [&](const GemmTask& task, uint8_t* scratch) {
    IntegerEnding ending = shared;
    const auto* panels = static_cast<const int8_t*>(weights_.Select(packed, task.product, ending));
    const size_t origin =
        (task.product * geometry_.product_stride) + (task.rows.begin * geometry_.output_stride);
    IntegerGemmBlock block{.rows = task.rows.size(),
                           .depth = weights_.padded_rows(),
                           .c = OutputAt(args, origin),
                           .c_stride = geometry_.output_stride,
                           .residual = OffsetOrNull(tail.residual, origin)};
    PrepareRows(find_rows(task, scratch), input, ending.weight_zero_points != nullptr, scratch,
                block);
    const size_t width = integers_.panel_columns;
    const Range columns{task.panels.begin * width, std::min(task.panels.end * width, b.columns)};
    for (size_t column = columns.begin; column < columns.end; column += width) {
      block.first_column = column;
      block.columns = std::min(width, columns.end - column);
      block.b = panels + (column * block.depth);
      integers_.gemm(block, ending);
    }
    for (size_t row = 0; tail.activation && row < block.rows; ++row) {
      float* c = static_cast<float*>(block.c) + (row * block.c_stride) + columns.begin;
      isa_.activate(tail.activation, c, columns.size(), c);
    }
  };

  const Grid grid = ChooseGrid(args.pool.threads());
  const size_t tile = integers_.tile_rows;
  args.pool.ParallelFor(b.matrices * grid.slices * grid.row_blocks, [&](size_t task, int thread) {
    const Range tiles =
        Share(DivideUp(geometry_.rows, tile), task % grid.row_blocks, grid.row_blocks);
    const size_t slice = task / grid.row_blocks;
    run({.product = slice / grid.slices,
         .rows = {tiles.begin * tile, std::min(tiles.end * tile, geometry_.rows)},
         .panels =
             Share(DivideUp(b.columns, integers_.panel_columns), slice % grid.slices, grid.slices)},
        args.thread_scratch<uint8_t>(thread));
  });
}

}  // namespace sennit::cpu

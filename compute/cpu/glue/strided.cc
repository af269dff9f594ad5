// Operators whose output is a strided view of their input: Transpose, DepthToSpace, SpaceToDepth,
// Slice, Expand and Tile.
#include <algorithm>

#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/strided_view.h"
#include "compute/cpu/integer/microkernels.h"
#include "compute/lowering/block_shuffle.h"
#include "graph/ops/movement.h"

namespace sennit::cpu {
namespace {

// Operand 0 is the input and operand 1 the dense output.
StridedLoop ViewLoop(const Shape& shape, const Shape& input_strides) {
  const Shape to = DenseStrides(shape);
  StridedLoop loop;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    loop.Append({static_cast<size_t>(shape[axis]),
                 {static_cast<size_t>(input_strides[axis]), static_cast<size_t>(to[axis])}});
  }
  return loop;
}

class StridedCopyKernel final : public IsaKernel {
 public:
  // The view starts at element `first` of the input.
  StridedCopyKernel(const Microkernels& isa, const StridedLoop& loop, DataType type,
                    size_t first = 0)
      : IsaKernel(isa, "strided copy"),
        element_size_(ElementSize(type)),
        first_(first),
        count_(loop.count()),
        view_(loop, element_size_) {}

  absl::Status Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, count_, 1, [&](Range elements) {
      view_.Read(*isa_.glue, args.input<std::byte>(0) + (first_ * element_size_), elements,
                 args.output<std::byte>() + (elements.begin * element_size_));
    });
    return absl::OkStatus();
  }

 private:
  size_t element_size_;
  size_t first_;
  size_t count_;
  StridedView view_;
};

// Transposes the matrices that the innermost axes of the input and the output span, tile by tile.
class TransposeKernel final : public IsaKernel {
 public:
  TransposeKernel(const Microkernels& isa, StridedLoop loop, size_t element_size)
      : IsaKernel(isa, "transpose"),
        element_size_(element_size),
        matrices_(std::move(loop)),
        rows_(matrices_.TakeInnermost()),
        columns_(matrices_.TakeAxisWithStride(0, 1)) {}

  absl::Status Run(const KernelArgs& args) const override {
    constexpr size_t kTileElements = 4096;
    const size_t height = std::min<size_t>(rows_.extent, 64);
    const size_t width = std::min(columns_.extent, AlignUp(kTileElements / height, 64));
    const size_t down = DivideUp(rows_.extent, height);
    const size_t across = DivideUp(columns_.extent, width);
    ParallelRanges(args.pool, matrices_.count() * across * down, height * width, [&](Range tiles) {
      for (size_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const size_t row = tile % down * height;
        const size_t column = tile / down % across * width;
        auto [from, to] = matrices_.At(tile / down / across);
        from += (row * rows_.strides[0]) + column;
        to += (column * columns_.strides[1]) + row;
        MoveTile(args.input<std::byte>(0) + (from * element_size_),
                 std::min(height, rows_.extent - row), std::min(width, columns_.extent - column),
                 args.output<std::byte>() + (to * element_size_));
      }
    });
    return absl::OkStatus();
  }

 private:
  void MoveTile(const std::byte* from, size_t rows, size_t columns, std::byte* to) const {
    if (element_size_ == sizeof(float)) {
      return isa_.transpose(reinterpret_cast<const float*>(from), rows_.strides[0], rows, columns,
                            reinterpret_cast<float*>(to), columns_.strides[1]);
    }
    if (element_size_ == 1 && rows == 3 && columns_.strides[1] == 3) {
      return isa_.integer->interleave_three(reinterpret_cast<const uint8_t*>(from),
                                            rows_.strides[0], columns,
                                            reinterpret_cast<uint8_t*>(to));
    }
    // Line by line, along the tile's longer side.
    const size_t size = element_size_;
    const size_t row_bytes = rows_.strides[0] * size;
    const size_t column_bytes = columns_.strides[1] * size;
    if (rows < columns) {
      for (size_t r = 0; r < rows; ++r, from += row_bytes, to += size) {
        isa_.glue->copy({from, static_cast<ptrdiff_t>(size), to, column_bytes, columns, size});
      }
    } else {
      for (size_t c = 0; c < columns; ++c, from += size, to += column_bytes) {
        isa_.glue->copy({from, static_cast<ptrdiff_t>(row_bytes), to, size, rows, size});
      }
    }
  }

  size_t element_size_;
  StridedLoop matrices_;
  // Of the input.
  StridedLoop::Axis rows_;
  StridedLoop::Axis columns_;
};

// Transposes adjacent matrices of two rows, as in a shuffle of two groups of channels.
class InterleaveKernel final : public IsaKernel {
 public:
  InterleaveKernel(const Microkernels& isa, size_t matrices, size_t columns, size_t element_size)
      : IsaKernel(isa, "interleave"),
        matrices_(matrices),
        columns_(columns),
        element_size_(element_size) {}

  absl::Status Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, matrices_, 2 * columns_, [&](Range matrices) {
      const size_t offset = matrices.begin * 2 * columns_ * element_size_;
      isa_.glue->interleave(args.input<std::byte>(0) + offset, matrices.size(), columns_,
                            element_size_, args.output<std::byte>() + offset);
    });
    return absl::OkStatus();
  }

 private:
  size_t matrices_;
  size_t columns_;
  size_t element_size_;
};

MaybeKernel CreatePermutation(const Microkernels& isa, DataType type, const Shape& input,
                              const Ints& permutation) {
  const Shape dense = DenseStrides(input);
  Shape shape;
  Shape strides;
  for (const int64_t axis : permutation) {
    shape.push_back(input[axis]);
    strides.push_back(dense[axis]);
  }
  const StridedLoop loop = ViewLoop(shape, strides);
  StridedLoop rest = loop;
  const StridedLoop::Axis rows = rest.TakeInnermost();
  if (rows.strides[0] <= 1) return std::make_unique<StridedCopyKernel>(isa, loop, type);

  const size_t size = ElementSize(type);
  const StridedLoop::Axis columns = rest.TakeInnermost();
  const StridedLoop::Axis matrices = rest.TakeInnermost();
  if (rows.extent == 2 && columns.strides[0] == 1 && matrices.strides[0] == 2 * columns.extent &&
      rest.count() == 1 && (size == 1 || size == 4)) {
    return std::make_unique<InterleaveKernel>(isa, matrices.extent, columns.extent, size);
  }
  return std::make_unique<TransposeKernel>(isa, loop, size);
}

}  // namespace

MaybeKernel CreateTranspose(const KernelRequest& request, const Microkernels& isa) {
  const Shape shape = request.shape(0);
  return CreatePermutation(isa, request.type(0), shape,
                           request.node.as<ops::Transpose>()->Permutation(shape.size()));
}

MaybeKernel CreateBlockShuffle(const KernelRequest& request, const Microkernels& isa) {
  const auto [shape, permutation] =
      AsTranspose(*request.node.as<ops::BlockShuffle>(), request.shape(0));
  return CreatePermutation(isa, request.type(0), shape, permutation);
}

MaybeKernel CreateSlice(const KernelRequest& request, const Microkernels& isa) {
  using enum ops::Slice::Input;
  const std::vector<ops::Slice::Range> ranges = ops::Slice::Ranges(
      request.shape(kInput), ShapeOperand(request, kStarts), ShapeOperand(request, kEnds),
      ShapeOperand(request, kAxes), ShapeOperand(request, kSteps));
  Shape strides = DenseStrides(request.shape(kInput));
  size_t first = 0;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    first += ranges[axis].start * strides[axis];
    strides[axis] *= ranges[axis].step;
  }
  return std::make_unique<StridedCopyKernel>(isa, ViewLoop(request.output_shape(), strides),
                                             request.type(kInput), first);
}

MaybeKernel CreateExpand(const KernelRequest& request, const Microkernels& isa) {
  const Shape shape = request.output_shape();
  return std::make_unique<StridedCopyKernel>(
      isa, StridedLoop::Broadcasting(shape, request.shape(0), shape), request.type(0));
}

// Each axis becomes two: the repeats, and the input's.
MaybeKernel CreateTile(const KernelRequest& request, const Microkernels& isa) {
  const Shape input = request.shape(0);
  const Shape output = request.output_shape();
  const Shape dense = DenseStrides(input);
  Shape shape;
  Shape strides;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    shape.insert(shape.end(), {output[axis] / input[axis], input[axis]});
    strides.insert(strides.end(), {0, dense[axis]});
  }
  return std::make_unique<StridedCopyKernel>(isa, ViewLoop(shape, strides), request.type(0));
}

}  // namespace sennit::cpu

// Transpose, Concat and Split.
#include "graph/ops/movement.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "compute/cpu/kernels/factories.h"
#include "compute/cpu/kernels/strided_loop.h"
#include "compute/cpu/work.h"
#include "graph/ops/axes.h"

namespace sennit::cpu {
namespace {

// Operand 0 is the input and operand 1 the output.
StridedLoop TransposingLoop(const KernelRequest& request) {
  const Shape output = request.output_shape();
  const Shape from = DenseStrides(request.shape(0));
  const Shape to = DenseStrides(output);
  const Ints permutation = request.node.as<ops::Transpose>()->Permutation(output.size());
  StridedLoop loop;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    loop.Append({static_cast<size_t>(output[axis]),
                 {static_cast<size_t>(from[permutation[axis]]), static_cast<size_t>(to[axis])}});
  }
  return loop;
}

// For a permutation that keeps the innermost axis.
class CopyRunsKernel final : public Kernel {
 public:
  CopyRunsKernel(StridedLoop runs, size_t length, size_t element_size)
      : runs_(std::move(runs)), length_(length), element_size_(element_size) {
    traits_.name = "copy";
  }

  absl::Status Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, runs_.count(), length_, [&](Range runs) {
      for (size_t run = runs.begin; run < runs.end; ++run) {
        const auto [from, to] = runs_.At(run);
        std::memcpy(args.output<std::byte>() + (to * element_size_),
                    args.input<std::byte>(0) + (from * element_size_), length_ * element_size_);
      }
    });
    return absl::OkStatus();
  }

 private:
  StridedLoop runs_;
  size_t length_;
  size_t element_size_;
};

// Transposes the matrices that the innermost axes of the input and the output span, tile by tile.
class TransposeKernel final : public IsaKernel {
 public:
  TransposeKernel(const Microkernels& isa, StridedLoop matrices, StridedLoop::Axis rows)
      : IsaKernel(isa, "transpose"),
        matrices_(std::move(matrices)),
        rows_(rows),
        columns_(matrices_.TakeAxisWithStride(0, 1)) {}

  absl::Status Run(const KernelArgs& args) const override {
    constexpr size_t kTileElements = 4096;
    const size_t height = std::min<size_t>(rows_.extent, 64);
    const size_t width = std::min(columns_.extent, AlignUp(kTileElements / height, 16));
    const size_t down = DivideUp(rows_.extent, height);
    const size_t across = DivideUp(columns_.extent, width);
    ParallelRanges(args.pool, matrices_.count() * across * down, height * width, [&](Range tiles) {
      for (size_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const size_t row = tile % down * height;
        const size_t column = tile / down % across * width;
        const auto [from, to] = matrices_.At(tile / down / across);
        isa_.transpose(
            args.input<float>(0) + from + (row * rows_.strides[0]) + column, rows_.strides[0],
            std::min(height, rows_.extent - row), std::min(width, columns_.extent - column),
            args.output<float>() + to + (column * columns_.strides[1]) + row, columns_.strides[1]);
      }
    });
    return absl::OkStatus();
  }

 private:
  StridedLoop matrices_;
  // Of the input.
  StridedLoop::Axis rows_;
  StridedLoop::Axis columns_;
};

// The whole tensor is rows of bytes, each made of one piece from every part.
class PiecesKernel final : public Kernel {
 public:
  enum class Direction : uint8_t { kJoin, kSplit };

  PiecesKernel(Direction direction, DataType type, const std::vector<Shape>& parts, int64_t axis)
      : direction_(direction) {
    traits_.name = "copy";
    const size_t outer_axes = ops::AxisIndex(axis, parts[0].size());
    rows_ = ElementCount(std::span(parts[0]).first(outer_axes));
    for (const Shape& part : parts) {
      pieces_.push_back(ElementCount(std::span(part).subspan(outer_axes)) * ElementSize(type));
      row_bytes_ += pieces_.back();
    }
  }

  absl::Status Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, rows_, row_bytes_ / sizeof(float), [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) CopyRow(args, row);
    });
    return absl::OkStatus();
  }

 private:
  void CopyRow(const KernelArgs& args, size_t row) const {
    size_t in_whole = row * row_bytes_;
    for (size_t part = 0; part < pieces_.size(); ++part) {
      const size_t size = pieces_[part];
      if (direction_ == Direction::kJoin) {
        std::copy_n(args.input<std::byte>(part) + (row * size), size,
                    args.output<std::byte>() + in_whole);
      } else {
        std::copy_n(args.input<std::byte>(0) + in_whole, size,
                    args.output<std::byte>(part) + (row * size));
      }
      in_whole += size;
    }
  }

  Direction direction_;
  size_t rows_ = 0;
  size_t row_bytes_ = 0;
  std::vector<size_t> pieces_;
};

}  // namespace

MaybeKernel CreateTranspose(const KernelRequest& request, const Microkernels& isa) {
  const size_t element_size = ElementSize(request.type(0));
  if (element_size == 0) return nullptr;
  StridedLoop loop = TransposingLoop(request);
  const StridedLoop::Axis innermost = loop.TakeInnermost();
  if (innermost.strides[0] <= 1) {
    return std::make_unique<CopyRunsKernel>(std::move(loop), innermost.extent, element_size);
  }
  if (element_size != sizeof(float)) return nullptr;
  return std::make_unique<TransposeKernel>(isa, std::move(loop), innermost);
}

MaybeKernel CreateConcat(const KernelRequest& request, const Microkernels& /*isa*/) {
  if (!kFixedSizeTypes.contains(request.type(0))) return nullptr;
  std::vector<Shape> parts;
  for (size_t i = 0; i < request.inputs.size(); ++i) parts.push_back(request.shape(i));
  return std::make_unique<PiecesKernel>(PiecesKernel::Direction::kJoin, request.type(0), parts,
                                        request.node.as<ops::Concat>()->axis);
}

MaybeKernel CreateSplit(const KernelRequest& request, const Microkernels& /*isa*/) {
  if (!kFixedSizeTypes.contains(request.type(0))) return nullptr;
  std::vector<Shape> parts;
  for (size_t i = 0; i < request.outputs.size(); ++i) parts.push_back(request.output_shape(i));
  return std::make_unique<PiecesKernel>(PiecesKernel::Direction::kSplit, request.type(0), parts,
                                        request.node.as<ops::Split>()->axis);
}

}  // namespace sennit::cpu

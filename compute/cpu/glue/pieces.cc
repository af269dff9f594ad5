// Concat and Split.
#include <algorithm>
#include <vector>

#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/work.h"
#include "graph/ops/axes.h"
#include "graph/ops/movement.h"

namespace sennit::cpu {
namespace {

// The whole tensor is rows of bytes, each made of one piece from every part.
class PiecesKernel final : public IsaKernel {
 public:
  enum class Direction : uint8_t { kJoin, kSplit };

  PiecesKernel(const Microkernels& isa, Direction direction, DataType type,
               const std::vector<Shape>& parts, int64_t axis)
      : IsaKernel(isa, "copy"), direction_(direction) {
    for (const Shape& part : parts) {
      const AroundAxis around(part, ops::AxisIndex(axis, part.size()));
      rows_ = around.outer;
      pieces_.push_back(around.extent * around.inner * ElementSize(type));
      row_bytes_ += pieces_.back();
    }
  }

  // A block is as many rows as stay in the nearest cache, or a stretch of a longer row.
  absl::Status Run(const KernelArgs& args) const override {
    constexpr size_t kBlockBytes = 16384;
    const size_t height = DivideUp(kBlockBytes, row_bytes_);
    const size_t across = DivideUp(row_bytes_, kBlockBytes);
    const size_t blocks = DivideUp(rows_, height) * across;
    ParallelRanges(args.pool, blocks, kBlockBytes / sizeof(float), [&](Range range) {
      for (size_t block = range.begin; block < range.end; ++block) {
        const size_t row = block / across * height;
        CopyBlock(args, {row, std::min(row + height, rows_)},
                  Share(row_bytes_, block % across, across));
      }
    });
    return absl::OkStatus();
  }

 private:
  void CopyBlock(const KernelArgs& args, Range rows, Range bytes) const {
    size_t start = 0;
    for (size_t part = 0; part < pieces_.size(); start += pieces_[part++]) {
      const size_t size = pieces_[part];
      const Range shared{std::max(bytes.begin, start), std::min(bytes.end, start + size)};
      if (shared.begin >= shared.end) continue;
      const size_t in_whole = (rows.begin * row_bytes_) + shared.begin;
      const size_t in_part = (rows.begin * size) + shared.begin - start;
      if (direction_ == Direction::kJoin) {
        isa_.glue->copy({args.input<std::byte>(part) + in_part, static_cast<ptrdiff_t>(size),
                         args.output<std::byte>() + in_whole, row_bytes_, rows.size(),
                         shared.size()});
      } else {
        isa_.glue->copy({args.input<std::byte>(0) + in_whole, static_cast<ptrdiff_t>(row_bytes_),
                         args.output<std::byte>(part) + in_part, size, rows.size(), shared.size()});
      }
    }
  }

  Direction direction_;
  size_t rows_ = 0;
  size_t row_bytes_ = 0;
  std::vector<size_t> pieces_;
};

}  // namespace

MaybeKernel CreateConcat(const KernelRequest& request, const Microkernels& isa) {
  std::vector<Shape> parts;
  for (size_t i = 0; i < request.inputs.size(); ++i) parts.push_back(request.shape(i));
  return std::make_unique<PiecesKernel>(isa, PiecesKernel::Direction::kJoin, request.type(0), parts,
                                        request.node.as<ops::Concat>()->axis);
}

MaybeKernel CreateSplit(const KernelRequest& request, const Microkernels& isa) {
  std::vector<Shape> parts;
  for (size_t i = 0; i < request.outputs.size(); ++i) parts.push_back(request.output_shape(i));
  return std::make_unique<PiecesKernel>(isa, PiecesKernel::Direction::kSplit, request.type(0),
                                        parts, request.node.as<ops::Split>()->axis);
}

}  // namespace sennit::cpu

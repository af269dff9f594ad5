#include "compute/cpu/glue/remap.h"

#include <algorithm>

#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/kernels/strided_loop.h"
#include "compute/cpu/work.h"
#include "compute/reference/padding.h"

namespace sennit::cpu {
namespace {

// A row is the last axis that has a table, together with the axes after it.
class RemapKernel final : public IsaKernel {
 public:
  RemapKernel(const KernelRequest& request, const Microkernels& isa, std::vector<Ints> sources)
      : IsaKernel(isa, "remap"),
        sources_(std::move(sources)),
        shape_(request.output_shape()),
        strides_(DenseStrides(request.shape(0))),
        element_size_(ElementSize(request.type(0))) {
    while (!sources_.empty() && sources_.back().empty()) sources_.pop_back();
    const size_t axes = sources_.size();
    run_bytes_ = ElementCount(std::span(shape_).subspan(axes)) * element_size_;
    if (axes == 0) sources_.push_back({0});
    columns_ = std::move(sources_.back());
    sources_.pop_back();
    rows_ = ElementCount(std::span(shape_).first(sources_.size()));
    CutRow();
  }

  absl::Status Run(const KernelArgs& args) const override {
    const size_t row_bytes = columns_.size() * run_bytes_;
    ParallelRanges(args.pool, rows_, row_bytes / element_size_, [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) {
        WriteRow(args, row, args.output<std::byte>() + (row * row_bytes));
      }
    });
    return absl::OkStatus();
  }

 private:
  // Neighbouring columns that one call writes.
  struct Stretch {
    enum class Kind : uint8_t { kConstant, kAdjacent, kScattered };
    Kind kind;
    Range columns;
  };

  void CutRow() {
    // Fewer adjacent columns do not repay a call of their own.
    constexpr size_t kLeastAdjacent = 8;
    using enum Stretch::Kind;
    for (size_t begin = 0, end = 1; begin < columns_.size(); begin = end++) {
      const bool constant = columns_[begin] < 0;
      while (!constant && end < columns_.size() && columns_[end] == columns_[end - 1] + 1) ++end;
      const Stretch::Kind copied = end - begin >= kLeastAdjacent ? kAdjacent : kScattered;
      const Stretch::Kind kind = constant ? kConstant : copied;
      if (kind != kAdjacent && !stretches_.empty() && stretches_.back().kind == kind) {
        stretches_.back().columns.end = end;
      } else {
        stretches_.push_back({kind, {begin, end}});
      }
    }
  }

  void Fill(const KernelArgs& args, size_t columns, std::byte* to) const {
    static constexpr std::array<std::byte, sizeof(double)> kZero{};
    const auto* value = args.input<std::byte>(ops::Pad::kValue);
    isa_.glue->copy({value != nullptr ? value : kZero.data(), 0, to, element_size_,
                     columns * run_bytes_ / element_size_, element_size_});
  }

  void WriteRow(const KernelArgs& args, size_t row, std::byte* to) const {
    size_t offset = 0;
    for (size_t axis = sources_.size(); axis-- > 0; row /= shape_[axis]) {
      const auto position = static_cast<int64_t>(row % shape_[axis]);
      const int64_t source = sources_[axis].empty() ? position : sources_[axis][position];
      if (source < 0) return Fill(args, columns_.size(), to);
      offset += source * strides_[axis];
    }
    for (const auto& [kind, columns] : stretches_) {
      std::byte* at = to + (columns.begin * run_bytes_);
      if (kind == Stretch::Kind::kConstant) {
        Fill(args, columns.size(), at);
        continue;
      }
      const std::byte* from = args.input<std::byte>(0) + (offset * element_size_);
      if (kind == Stretch::Kind::kAdjacent) {
        std::copy_n(from + (columns_[columns.begin] * run_bytes_), columns.size() * run_bytes_, at);
      } else {
        isa_.glue->gather(from, &columns_[columns.begin], columns.size(), run_bytes_, at);
      }
    }
  }

  // Of the axes before the row's.
  std::vector<Ints> sources_;
  Shape shape_;
  Shape strides_;
  size_t element_size_;
  size_t rows_ = 0;
  size_t run_bytes_ = 0;
  Ints columns_;
  std::vector<Stretch> stretches_;
};

}  // namespace

std::unique_ptr<Kernel> CreateRemap(const KernelRequest& request, const Microkernels& isa,
                                    std::vector<Ints> sources) {
  return std::make_unique<RemapKernel>(request, isa, std::move(sources));
}

MaybeKernel CreatePad(const KernelRequest& request, const Microkernels& isa) {
  using enum ops::Pad::Input;
  const Shape shape = request.shape(kInput);
  const Ints pads = ops::Pad::PadsOfAllAxes(shape.size(), ShapeOperand(request, kPads),
                                            ShapeOperand(request, kAxes));
  std::vector<Ints> sources = reference::PadSources(request.node.as<ops::Pad>()->mode, shape, pads);
  return CreateRemap(request, isa, std::move(sources));
}

}  // namespace sennit::cpu

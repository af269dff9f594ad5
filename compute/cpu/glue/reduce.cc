// Reductions over any axes, ArgMax and ArgMin.
#include <algorithm>
#include <cmath>

#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/work.h"
#include "graph/ops/axes.h"

namespace sennit::cpu {
namespace {

using Reduction = ops::Reduce::Function;

// What a function computes before its last step.
Reduction Accumulation(Reduction function) {
  if (function == Reduction::kMean || function == Reduction::kLogSum) return Reduction::kSum;
  return function == Reduction::kL2 ? Reduction::kSumSquare : function;
}

// How the partial results of an accumulation combine.
Reduction Continuation(Reduction function) {
  const bool sums = function == Reduction::kL1 || function == Reduction::kSumSquare;
  return sums ? Reduction::kSum : function;
}

// The tensor around each group of neighbouring reduced axes, once the groups before it are gone.
// There is at least one.
std::vector<AroundAxis> ReducedGroups(const Shape& shape, const std::vector<bool>& reduced) {
  // Kept and reduced extents in turn.
  Shape merged = {1};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (reduced[axis] != (merged.size() % 2 == 0)) merged.push_back(1);
    merged.back() *= shape[axis];
  }
  if (merged.size() == 1) merged.push_back(1);
  std::vector<AroundAxis> groups;
  for (size_t axis = 1; axis < merged.size(); axis += 2) {
    groups.emplace_back(merged, axis);
    merged[axis] = 1;
  }
  return groups;
}

// Each group of axes takes one pass.
class ReduceKernel final : public IsaKernel {
 public:
  ReduceKernel(const KernelRequest& request, const Microkernels& isa, const ops::Reduce& op)
      : IsaKernel(isa, "reduce"),
        function_(op.function),
        element_size_(ElementSize(request.type(0))),
        count_(ElementCount(request.output_shape())),
        terms_(ElementCount(request.shape(0)) / count_) {
    const Shape shape = request.shape(0);
    Reduction step = Accumulation(function_);
    for (const AroundAxis& group :
         ReducedGroups(shape, op.ReducedAxes(shape.size(), ShapeOperand(request, 1)))) {
      if (!passes_.empty()) {
        passes_.back().scratch_offset = traits_.scratch_bytes;
        traits_.scratch_bytes += AlignUp(group.outer * group.extent * group.inner * element_size_);
      }
      passes_.push_back({group, isa.glue->find_reduction(step, request.type(0))});
      step = Continuation(step);
    }
  }

  absl::Status Run(const KernelArgs& args) const override {
    const auto* input = args.input<std::byte>(0);
    for (const Pass& pass : passes_) {
      std::byte* output =
          &pass == &passes_.back() ? args.output<std::byte>() : args.scratch + pass.scratch_offset;
      Reduce(args.pool, pass, input, output);
      input = output;
    }
    if (Accumulation(function_) != function_) Finish({args.output<float>(), count_});
    return absl::OkStatus();
  }

 private:
  struct Pass {
    AroundAxis input;
    ReductionLoop loop;
    size_t scratch_offset = 0;
  };

  void Reduce(ThreadPool& pool, const Pass& pass, const std::byte* input, std::byte* output) const {
    constexpr size_t kSliceColumns = 64;
    const size_t rows = pass.input.extent;
    const size_t stride = pass.input.inner;
    const size_t slices = DivideUp(stride, kSliceColumns);
    const size_t width = std::min(stride, kSliceColumns);
    ParallelRanges(pool, pass.input.outer * slices, rows * width, [&](Range items) {
      const size_t matrices = slices == 1 ? items.size() : 1;
      for (size_t item = items.begin; item < items.end; item += matrices) {
        const size_t matrix = item / slices;
        const size_t column = item % slices * width;
        pass.loop({.input = input + (((matrix * rows * stride) + column) * element_size_),
                   .output = output + (((matrix * stride) + column) * element_size_),
                   .matrices = matrices,
                   .rows = rows,
                   .stride = stride,
                   .columns = std::min(width, stride - column)});
      }
    });
  }

  void Finish(std::span<float> totals) const {
    for (float& total : totals) {
      if (function_ == Reduction::kMean) {
        total /= static_cast<float>(terms_);
      } else {
        total = function_ == Reduction::kL2 ? std::sqrt(total) : std::log(total);
      }
    }
  }

  Reduction function_;
  size_t element_size_;
  size_t count_;
  size_t terms_;
  std::vector<Pass> passes_;
};

// NaN beats every number.
template <typename T>
class ArgExtremeKernel final : public Kernel {
 public:
  ArgExtremeKernel(const Shape& shape, const ops::ArgExtreme& op)
      : input_(shape, ops::AxisIndex(op.axis, shape.size())),
        largest_(op.largest),
        from_last_(op.select_last_index) {
    traits_.name = "scan";
  }

  absl::Status Run(const KernelArgs& args) const override {
    const size_t inner = input_.inner;
    ParallelRanges(args.pool, input_.outer * inner, input_.extent, [&](Range lanes) {
      for (size_t lane = lanes.begin; lane < lanes.end; ++lane) {
        const T* x = args.input<T>(0) + (lane / inner * input_.extent * inner) + (lane % inner);
        args.output<int64_t>()[lane] = largest_ ? Scan(x, std::greater()) : Scan(x, std::less());
      }
    });
    return absl::OkStatus();
  }

 private:
  template <typename Beats>
  int64_t Scan(const T* x, Beats beats) const {
    const auto extent = static_cast<int64_t>(input_.extent);
    const int64_t step = from_last_ ? -1 : 1;
    int64_t winner = from_last_ ? extent - 1 : 0;
    T best = x[winner * input_.inner];
    for (int64_t i = winner; i >= 0 && i < extent; i += step) {
      const T value = x[i * input_.inner];
      if (std::isnan(value)) return i;
      winner = beats(value, best) ? i : winner;
      best = beats(value, best) ? value : best;
    }
    return winner;
  }

  AroundAxis input_;
  bool largest_;
  bool from_last_;
};

}  // namespace

MaybeKernel CreateReduce(const KernelRequest& request, const Microkernels& isa) {
  const auto& op = *request.node.as<ops::Reduce>();
  const bool is_float = request.type(0) == DataType::kFloat32;
  const Reduction function = is_float ? Accumulation(op.function) : op.function;
  if (isa.glue->find_reduction(function, request.type(0)) == nullptr ||
      ElementCount(request.shape(0)) == 0) {
    return nullptr;
  }
  return std::make_unique<ReduceKernel>(request, isa, op);
}

MaybeKernel CreateArgExtreme(const KernelRequest& request, const Microkernels& /*isa*/) {
  const auto& op = *request.node.as<ops::ArgExtreme>();
  switch (request.type(0)) {
    case DataType::kFloat32:
      return std::make_unique<ArgExtremeKernel<float>>(request.shape(0), op);
    case DataType::kInt32:
      return std::make_unique<ArgExtremeKernel<int32_t>>(request.shape(0), op);
    case DataType::kInt64:
      return std::make_unique<ArgExtremeKernel<int64_t>>(request.shape(0), op);
    default:
      return nullptr;
  }
}

}  // namespace sennit::cpu

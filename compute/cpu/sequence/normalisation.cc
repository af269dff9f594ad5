// Layer, RMS, group and instance normalisation, and softmax.
#include "graph/ops/normalisation.h"

#include "compute/cpu/fused_tail.h"
#include "compute/cpu/sequence/factories.h"
#include "compute/cpu/sequence/microkernels.h"
#include "compute/cpu/work.h"
#include "graph/ops/axes.h"
#include "graph/ops/standardisation.h"

namespace sennit::cpu {
namespace {

class StandardiseKernel final : public IsaKernel {
 public:
  // Successive rows take their scale and bias from each of `groups` groups of channels in turn.
  StandardiseKernel(const Microkernels& isa, const StandardisedRows& all, size_t groups)
      : IsaKernel(isa, "standardise"), all_(all), groups_(groups) {
    traits_.in_place_inputs = {0};
  }

  absl::Status Run(const KernelArgs& args) const override {
    const size_t length = all_.channels * all_.run;
    ParallelRanges(args.pool, all_.rows, length, [&](Range rows) {
      StandardisedRows block = all_;
      block.rows = groups_ == 1 ? rows.size() : 1;
      for (size_t row = rows.begin; row < rows.end; row += block.rows) {
        const size_t channel = row % groups_ * all_.channels;
        block.input = args.input<float>(0) + (row * length);
        block.output = args.output<float>() + (row * length);
        block.scale = args.input<float>(1) + channel;
        block.bias = OffsetOrNull(args.input<float>(2), channel);
        isa_.sequence->standardise(block);
      }
    });
    return absl::OkStatus();
  }

 private:
  StandardisedRows all_;
  size_t groups_;
};

// Over the middle axis of [outer, length, inner].
class SoftmaxKernel final : public IsaKernel {
 public:
  SoftmaxKernel(const Microkernels& isa, std::span<const int64_t> shape, size_t axis,
                bool logarithm)
      : IsaKernel(isa, "softmax"),
        outer_(ElementCount(shape.first(axis))),
        length_(shape[axis]),
        inner_(ElementCount(shape.subspan(axis + 1))),
        logarithm_(logarithm) {
    traits_.in_place_inputs = {0};
  }

  absl::Status Run(const KernelArgs& args) const override {
    inner_ == 1 ? RunOnRows(args) : RunOnColumns(args);
    return absl::OkStatus();
  }

 private:
  void RunOnRows(const KernelArgs& args) const {
    ParallelRanges(args.pool, outer_, length_, [&](Range rows) {
      isa_.sequence->softmax_rows({.input = args.input<float>(0) + (rows.begin * length_),
                                   .output = args.output<float>() + (rows.begin * length_),
                                   .rows = rows.size(),
                                   .length = length_,
                                   .stride = length_,
                                   .logarithm = logarithm_});
    });
  }

  void RunOnColumns(const KernelArgs& args) const {
    constexpr size_t kStrip = 64;
    const size_t strips = DivideUp(inner_, kStrip);
    ParallelRanges(args.pool, outer_ * strips, length_ * std::min(inner_, kStrip), [&](Range some) {
      for (size_t strip = some.begin; strip < some.end; ++strip) {
        const size_t column = strip % strips * kStrip;
        const size_t offset = (strip / strips * length_ * inner_) + column;
        isa_.sequence->softmax_columns({.input = args.input<float>(0) + offset,
                                        .output = args.output<float>() + offset,
                                        .columns = std::min(kStrip, inner_ - column),
                                        .length = length_,
                                        .stride = inner_,
                                        .logarithm = logarithm_});
      }
    });
  }

  size_t outer_;
  size_t length_;
  size_t inner_;
  bool logarithm_;
};

bool AllInputsAreFloat32(const KernelRequest& request) {
  return std::ranges::all_of(request.inputs, [](const TensorInfo* input) {
    return input == nullptr || input->type == DataType::kFloat32;
  });
}

}  // namespace

// Covers a scale and a bias that span exactly the normalised axes, and no output of statistics.
MaybeKernel CreateLayerNorm(const KernelRequest& request, const Microkernels& isa) {
  using Norm = ops::LayerNormalization;
  if (!AllInputsAreFloat32(request) || request.outputs.size() > 1) return nullptr;
  const auto& op = *request.node.as<Norm>();
  const Shape shape = request.shape(Norm::kInput);
  const auto row = std::span(shape).subspan(ops::AxisIndex(op.axis, shape.size()));
  const int64_t length = ElementCount(row);
  for (const size_t input : {Norm::kScale, Norm::kBias}) {
    if (!request.has(input)) continue;
    const Shape stated = request.shape(input);
    const auto within_row = std::span(stated).last(std::min(stated.size(), row.size()));
    if (ElementCount(stated) != length || ElementCount(within_row) != length) return nullptr;
  }
  const StandardisedRows all{.rows = static_cast<size_t>(ElementCount(shape) / length),
                             .channels = static_cast<size_t>(length),
                             .epsilon = op.epsilon,
                             .centred = op.centred};
  return std::make_unique<StandardiseKernel>(isa, all, 1);
}

MaybeKernel CreateGroupNorm(const KernelRequest& request, const Microkernels& isa) {
  if (!AllInputsAreFloat32(request)) return nullptr;
  const auto& op = *request.node.as<ops::GroupNormalization>();
  const Shape shape = request.shape(0);
  const size_t channels = ElementCount(request.shape(ops::GroupNormalization::kScale));
  const size_t groups = op.groups.value_or(channels);
  const StandardisedRows all{.rows = shape[0] * groups,
                             .channels = channels / groups,
                             .run = ElementCount(shape) / (shape[0] * channels),
                             .epsilon = op.epsilon};
  return std::make_unique<StandardiseKernel>(isa, all, groups);
}

MaybeKernel CreateSoftmax(const KernelRequest& request, const Microkernels& isa) {
  using enum ops::Softmax::Kind;
  const auto& op = *request.node.as<ops::Softmax>();
  if (!AllInputsAreFloat32(request) || op.kind == kHardmax) return nullptr;
  const Shape shape = request.shape(0);
  return std::make_unique<SoftmaxKernel>(isa, shape, ops::AxisIndex(op.axis, shape.size()),
                                         op.kind == kLogSoftmax);
}

}  // namespace sennit::cpu

// Convolution as a matrix product, one per group: a row for each output pixel of the whole batch,
// and a column for each output channel.
#include "compute/cpu/kernels/conv.h"

#include "compute/cpu/direct/factories.h"
#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/conv_rows.h"
#include "compute/cpu/winograd/conv.h"

namespace sennit::cpu {
namespace {

// Weights are packed in the order [kernel row][kernel column][channel].
absl::StatusOr<PackedOperand> PackConvWeights(const KernelRequest& request, const ConvProblem& conv,
                                              const Microkernels& isa) {
  const Panels panels(isa, conv.window.taps(), conv.window.channels / conv.groups,
                      conv.output_channels / conv.groups);
  return PackedOperand::Create(request, ops::Conv::kWeights,
                               panels.MakePacking(Panels::Source::kColumnMajor, conv.groups));
}

class GemmConv final : public IsaKernel {
 public:
  GemmConv(const Microkernels& isa, const ConvProblem& conv, ConvRows rows, PackedOperand weights,
           size_t output_stride)
      : IsaKernel(isa, rows.method()),
        conv_(conv),
        rows_(std::move(rows)),
        panels_(isa, rows_.taps(), rows_.depth(), conv.output_channels / conv.groups),
        weights_(std::move(weights)),
        output_stride_(output_stride) {
    traits_.scratch_bytes = weights_.scratch_bytes() + rows_.scratch_bytes();
    traits_.thread_scratch_bytes = rows_.thread_scratch_bytes(MaxTaskRows(panels_));
    traits_.in_place_inputs = {ops::Conv::kResidual};
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float* input = rows_.Prepare(args.pool, args.input<float>(ops::Conv::kInput),
                                       args.scratch + weights_.scratch_bytes());
    const float* weights = weights_.Get(args);
    const auto run = [&](const GemmTask& task, int thread) {
      const size_t channel = task.product * panels_.columns();
      const size_t offset = (task.rows.begin * output_stride_) + channel;
      GemmOperands operands{
          .packed_b = weights + (task.product * panels_.size()),
          .c = args.output<float>() + offset,
          .c_stride = output_stride_,
          .bias = OffsetOrNull(args.input<float>(ops::Conv::kBias), channel),
          .residual = OffsetOrNull(args.input<float>(ops::Conv::kResidual), offset),
          .activation = conv_.op.activation};
      rows_.Locate(input, task, args.thread_scratch<std::byte>(thread), operands);
      Multiply(panels_, task, operands);
    };
    ForEachGemmTask(args.pool, panels_, conv_.groups, conv_.window.output_pixels(), run);
    return absl::OkStatus();
  }

 private:
  ConvProblem conv_;
  ConvRows rows_;
  Panels panels_;
  PackedOperand weights_;
  size_t output_stride_;
};

}  // namespace

MaybeKernel CreateConvIntoSlice(const KernelRequest& request, const Microkernels& isa,
                                size_t output_stride) {
  MaybeKernel winograd = CreateWinogradConv(request, isa, output_stride);
  if (!winograd.ok() || *winograd != nullptr) return winograd;
  const ConvProblem conv(request);
  if (output_stride == conv.output_channels) {
    for (KernelFactory* create : {CreatePlanarConv, CreateStemConv}) {
      MaybeKernel direct = create(request, isa);
      if (!direct.ok() || *direct != nullptr) return direct;
    }
  }
  SENNIT_ASSIGN_OR_RETURN(PackedOperand weights, PackConvWeights(request, conv, isa));
  return std::make_unique<GemmConv>(isa, conv, ConvRows(conv.window, conv.groups),
                                    std::move(weights), output_stride);
}

MaybeKernel CreateGemmConv(const KernelRequest& request, const Microkernels& isa) {
  return CreateConvIntoSlice(request, isa, request.output_shape().back());
}

}  // namespace sennit::cpu

// Convolution with one input and one output channel in each group.
#include "compute/cpu/fused_tail.h"
#include "compute/cpu/kernels/factories.h"
#include "compute/cpu/kernels/image_window.h"
#include "compute/cpu/packed_operand.h"

namespace sennit::cpu {
namespace {

class DepthwiseConv final : public IsaKernel {
 public:
  DepthwiseConv(const Microkernels& isa, const ConvProblem& conv, PackedOperand weights)
      : IsaKernel(isa, "depthwise"),
        window_(conv.window),
        activation_(conv.op.activation),
        weights_(std::move(weights)) {
    traits_.scratch_bytes = weights_.scratch_bytes();
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float* weights = weights_.Get(args);
    const size_t row_work = window_.x.output * window_.channels * window_.y.kernel;
    ParallelRanges(args.pool, window_.images * window_.y.output, row_work, [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) ComputeRow(args, weights, row);
    });
    return absl::OkStatus();
  }

 private:
  // `row` counts through the whole batch.
  void ComputeRow(const KernelArgs& args, const float* weights, size_t row) const {
    const ops::WindowAxis& y = window_.y;
    const ops::WindowAxis& x = window_.x;
    const auto in_image = static_cast<int64_t>(row % y.output);
    const Range taps = TapsInside(y, in_image);
    const int64_t top =
        taps.size() > 0 ? y.Position(in_image, static_cast<int64_t>(taps.begin)) : 0;
    const size_t length = x.output * window_.channels;
    float* output = args.output<float>() + (row * length);
    isa_.depthwise(
        {.channels = window_.channels,
         .kernel_rows = taps.size(),
         .input = args.input<float>(ops::Conv::kInput) +
                  ((row / y.output * y.input + top) * window_.input_row_length()),
         .input_row_stride = y.dilation * window_.input_row_length(),
         .weights = weights + (taps.begin * x.kernel * window_.channels),
         .input_width = x.input,
         .output_width = x.output,
         .kernel_width = x.kernel,
         .stride = x.stride,
         .dilation = x.dilation,
         .pad = x.pad_begin,
         .output = output,
         .tail = MakeTail(args.input<float>(ops::Conv::kBias),
                          OffsetOrNull(args.input<float>(ops::Conv::kResidual), row * length),
                          activation_)});
    if (NeedsOwnPass(activation_)) isa_.activate(activation_, output, length, output);
  }

  ImageWindow window_;
  ops::Activation activation_;
  PackedOperand weights_;
};

}  // namespace

MaybeKernel CreateDepthwiseConv(const KernelRequest& request, const Microkernels& isa) {
  const ConvProblem conv(request);
  const size_t channels = conv.window.channels;
  const size_t taps = conv.window.taps();
  if (conv.groups != channels || conv.output_channels != channels) return nullptr;
  Packing by_tap{.format = absl::StrFormat("transposed %dx%d", channels, taps),
                 .floats = channels * taps,
                 .pack = [=, &isa](const float* source, size_t /*part*/, float* packed) {
                   isa.transpose(source, taps, channels, taps, packed, channels);
                 }};
  SENNIT_ASSIGN_OR_RETURN(PackedOperand weights,
                          PackedOperand::Create(request, ops::Conv::kWeights, std::move(by_tap)));
  return std::make_unique<DepthwiseConv>(isa, conv, std::move(weights));
}

}  // namespace sennit::cpu

// Convolution with one input channel in each group.
#include "compute/cpu/direct/depthwise_rows.h"
#include "compute/cpu/direct/factories.h"
#include "compute/cpu/fused_tail.h"

namespace sennit::cpu {
namespace {

class DepthwiseConv final : public IsaKernel {
 public:
  DepthwiseConv(const Microkernels& isa, const ConvProblem& conv, PackedOperand weights)
      : IsaKernel(isa, "depthwise"),
        window_(conv.window),
        channels_(conv.output_channels),
        activation_(conv.op.activation),
        weights_(std::move(weights)) {
    traits_.scratch_bytes = weights_.scratch_bytes();
    if (multiplier() > 1) traits_.scratch_bytes += input_elements() * multiplier() * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float* weights = weights_.Get(args);
    const float* input =
        multiplier() > 1 ? RepeatChannels(args) : args.input<float>(ops::Conv::kInput);
    const size_t row_work = window_.x.output * channels_ * window_.y.kernel;
    ParallelRanges(args.pool, window_.images * window_.y.output, row_work, [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) ComputeRow(args, input, weights, row);
    });
    return absl::OkStatus();
  }

 private:
  // Output channels for each input channel.
  size_t multiplier() const { return channels_ / window_.channels; }
  size_t input_elements() const {
    return window_.images * window_.y.input * window_.input_row_length();
  }

  // Gives each output channel an input channel of its own.
  const float* RepeatChannels(const KernelArgs& args) const {
    const auto* input = args.input<float>(ops::Conv::kInput);
    auto* repeated = reinterpret_cast<float*>(args.scratch + weights_.scratch_bytes());
    const size_t copies = multiplier();
    ParallelRanges(args.pool, input_elements(), copies, [&](Range elements) {
      for (size_t i = elements.begin; i < elements.end; ++i) {
        std::fill_n(repeated + (i * copies), copies, input[i]);
      }
    });
    return repeated;
  }

  // `row` counts through the whole batch.
  void ComputeRow(const KernelArgs& args, const float* input, const float* weights,
                  size_t row) const {
    const ops::WindowAxis& y = window_.y;
    const size_t top = row / y.output * y.input;
    const size_t in_image = row % y.output;
    const size_t length = window_.x.output * channels_;
    float* output = args.output<float>() + (row * length);
    const float* residual = OffsetOrNull(args.input<float>(ops::Conv::kResidual), row * length);
    ConvolveDepthwise(
        isa_, y, {in_image, in_image + 1},
        {.channels = channels_,
         .x = window_.x,
         .weights = weights,
         .output = output,
         .input_stride = channels_,
         .weight_stride = channels_,
         .output_stride = channels_,
         .tail = MakeTail(args.input<float>(ops::Conv::kBias), residual, activation_)},
        [&](size_t i) { return input + ((top + i) * window_.x.input * channels_); });
    if (NeedsOwnPass(activation_)) isa_.activate(activation_, output, length, output);
  }

  ImageWindow window_;
  // Of the output.
  size_t channels_;
  ops::Activation activation_;
  PackedOperand weights_;
};

}  // namespace

MaybeKernel CreateDepthwiseConv(const KernelRequest& request, const Microkernels& isa) {
  const ConvProblem conv(request);
  if (conv.groups != conv.window.channels || conv.window.y.kernel > kMaxDepthwiseRows) {
    return nullptr;
  }
  // A group that is alone, or that has many outputs, fills vectors better in other kernels.
  constexpr size_t kManyOutputs = 16;
  const size_t multiplier = conv.output_channels / conv.groups;
  if (conv.groups == 1 || multiplier >= kManyOutputs) return nullptr;
  SENNIT_ASSIGN_OR_RETURN(
      PackedOperand weights,
      PackedOperand::Create(request, ops::Conv::kWeights,
                            DepthwisePacking(isa, conv.output_channels, conv.window.taps())));
  return std::make_unique<DepthwiseConv>(isa, conv, std::move(weights));
}

}  // namespace sennit::cpu

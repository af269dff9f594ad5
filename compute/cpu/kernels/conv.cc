// Convolution as a matrix product, one per group: a row for each output pixel of the whole batch,
// and a column for each output channel.
#include <algorithm>
#include <vector>

#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/gemm.h"
#include "compute/cpu/kernels/factories.h"
#include "compute/cpu/kernels/image_window.h"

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

// Subclasses supply the left-hand matrix.
class GemmConv : public IsaKernel {
 protected:
  GemmConv(const Microkernels& isa, std::string_view method, const ConvProblem& conv, size_t taps,
           size_t depth, PackedOperand weights)
      : IsaKernel(isa, method),
        conv_(conv),
        panels_(isa, taps, depth, conv.output_channels / conv.groups),
        weights_(std::move(weights)) {
    traits_.scratch_bytes = weights_.scratch_bytes();
    traits_.in_place_inputs = {ops::Conv::kResidual};
  }

  using SetA = absl::FunctionRef<void(const GemmTask& task, int thread, GemmOperands& operands)>;

  void Convolve(const KernelArgs& args, SetA set_a) const {
    const float* weights = weights_.Get(args);
    const auto run = [&](const GemmTask& task, int thread) {
      const size_t channel = task.product * panels_.columns();
      const size_t offset = (task.rows.begin * conv_.output_channels) + channel;
      GemmOperands operands{
          .packed_b = weights + (task.product * panels_.size()),
          .c = args.output<float>() + offset,
          .c_stride = conv_.output_channels,
          .bias = OffsetOrNull(args.input<float>(ops::Conv::kBias), channel),
          .residual = OffsetOrNull(args.input<float>(ops::Conv::kResidual), offset),
          .activation = conv_.op.activation};
      set_a(task, thread, operands);
      Multiply(panels_, task, operands);
    };
    ForEachGemmTask(args.pool, panels_, conv_.groups, conv_.window.output_pixels(), run);
  }

  ConvProblem conv_;
  Panels panels_;
  PackedOperand weights_;
};

// Each output pixel reads just the input pixel at its own position, so the input is the matrix.
class PointwiseConv final : public GemmConv {
 public:
  PointwiseConv(const Microkernels& isa, const ConvProblem& conv, PackedOperand weights)
      : GemmConv(isa, "pointwise", conv, 1, conv.window.channels / conv.groups,
                 std::move(weights)) {}

  absl::Status Run(const KernelArgs& args) const override {
    Convolve(args, [&](const GemmTask& task, int /*thread*/, GemmOperands& operands) {
      operands.a_stride = conv_.window.channels;
      operands.a = args.input<float>(ops::Conv::kInput) + (task.rows.begin * operands.a_stride) +
                   (task.product * panels_.depth());
    });
    return absl::OkStatus();
  }
};

// Each task lists the address of every tap of its pixels, so tiles run on across image rows and
// nothing is unfolded. Padding points at zeros.
//
// With few channels a tap is too short to repay its address. Then a whole kernel row is one tap,
// over a copy of the input that has its left and right padding written out.
class IndirectConv final : public GemmConv {
 public:
  IndirectConv(const Microkernels& isa, const ConvProblem& conv, PackedOperand weights)
      : IndirectConv(isa, conv, MergesRows(conv), std::move(weights)) {}

  absl::Status Run(const KernelArgs& args) const override {
    const float* input = pads_input_ ? PadInput(args) : args.input<float>(ops::Conv::kInput);
    Convolve(args, [&](const GemmTask& task, int thread, GemmOperands& operands) {
      auto* taps = args.thread_scratch<const float*>(thread);
      ListTaps(input + (task.product * panels_.depth()), task.rows, taps);
      operands.a_taps = taps;
    });
    return absl::OkStatus();
  }

 private:
  IndirectConv(const Microkernels& isa, const ConvProblem& conv, bool merge, PackedOperand weights)
      : GemmConv(isa, merge ? "indirect by rows" : "indirect", conv,
                 merge ? conv.window.y.kernel : conv.window.taps(),
                 conv.window.channels / conv.groups * (merge ? conv.window.x.kernel : 1),
                 std::move(weights)),
        window_(conv.window),
        zeros_(panels_.depth()) {
    traits_.thread_scratch_bytes = MaxTaskRows(panels_) * panels_.taps() * sizeof(float*);
    if (!merge) return;
    ops::WindowAxis& x = window_.x;
    pads_input_ = x.pad_begin > 0 || x.pad_end > 0;
    x.input += x.pad_begin + x.pad_end;
    x.pad_begin = 0;
    x.kernel = 1;
    if (pads_input_) {
      traits_.scratch_bytes +=
          window_.images * window_.y.input * window_.input_row_length() * sizeof(float);
    }
  }

  static bool MergesRows(const ConvProblem& conv) {
    constexpr size_t kFewChannels = 12;
    const ops::WindowAxis& x = conv.window.x;
    return conv.groups == 1 && conv.window.channels <= kFewChannels && x.kernel > 1 &&
           x.dilation == 1 && x.pad_begin < x.kernel && x.pad_end < x.kernel;
  }

  const float* PadInput(const KernelArgs& args) const {
    auto* padded = reinterpret_cast<float*>(args.scratch + weights_.scratch_bytes());
    const size_t length = conv_.window.input_row_length();
    const size_t padded_length = window_.input_row_length();
    const size_t left = conv_.window.x.pad_begin * window_.channels;
    ParallelRanges(args.pool, window_.images * window_.y.input, padded_length, [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) {
        float* to = std::fill_n(padded + (row * padded_length), left, 0.F);
        to = std::copy_n(args.input<float>(ops::Conv::kInput) + (row * length), length, to);
        std::fill_n(to, padded_length - left - length, 0.F);
      }
    });
    return padded;
  }

  // Fills [tap][pixel], one run of pixels within an output row at a time.
  void ListTaps(const float* input, Range pixels, const float** taps) const {
    const ops::WindowAxis y = window_.y;
    const ops::WindowAxis x = window_.x;
    for (size_t pixel = pixels.begin; pixel < pixels.end;) {
      const auto output_row = static_cast<int64_t>(pixel / x.output);
      const auto first = static_cast<int64_t>(pixel % x.output);
      const int64_t count = std::min(x.output - first, static_cast<int64_t>(pixels.end - pixel));
      const int64_t image_top = output_row / y.output * y.input;
      const float** run = taps + (pixel - pixels.begin);
      for (int64_t ky = 0; ky < y.kernel; ++ky) {
        const int64_t row = y.Position(output_row % y.output, ky);
        const int64_t width = row >= 0 && row < y.input ? x.input : 0;
        const int64_t row_start = (image_top + row) * x.input;
        for (int64_t kx = 0; kx < x.kernel; ++kx, run += pixels.size()) {
          for (int64_t i = 0; i < count; ++i) {
            const int64_t column = x.Position(first + i, kx);
            const bool inside = column >= 0 && column < width;
            run[i] = inside ? input + ((row_start + column) * window_.channels) : zeros_.data();
          }
        }
      }
      pixel += count;
    }
  }

  // The window that the taps follow: over the padded copy, if there is one.
  ImageWindow window_;
  bool pads_input_ = false;
  std::vector<float> zeros_;
};

bool MapsEachPixelToItself(const ops::WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
}

}  // namespace

MaybeKernel CreatePointwiseConv(const KernelRequest& request, const Microkernels& isa) {
  const ConvProblem conv(request);
  if (!MapsEachPixelToItself(conv.window.y) || !MapsEachPixelToItself(conv.window.x))
    return nullptr;
  SENNIT_ASSIGN_OR_RETURN(PackedOperand weights, PackConvWeights(request, conv, isa));
  return std::make_unique<PointwiseConv>(isa, conv, std::move(weights));
}

MaybeKernel CreateIndirectConv(const KernelRequest& request, const Microkernels& isa) {
  const ConvProblem conv(request);
  SENNIT_ASSIGN_OR_RETURN(PackedOperand weights, PackConvWeights(request, conv, isa));
  return std::make_unique<IndirectConv>(isa, conv, std::move(weights));
}

}  // namespace sennit::cpu

// Transposed convolution. A matrix product for each group finds what every input pixel gives
// through every tap, [pixel][group][tap][channel], and then each output pixel sums the terms that
// reach it.
#include "compute/cpu/direct/factories.h"
#include "compute/cpu/direct/microkernels.h"
#include "compute/cpu/gemm/gemm.h"
#include "compute/cpu/kernels/image_window.h"

namespace sennit::cpu {
namespace {

// The source is [group][input channel][output channel][tap]. A panel's columns are [tap][channel].
Packing TransposedPacking(const Panels& panels, size_t groups, size_t taps) {
  Packing packing = panels.MakePacking(Panels::Source::kRowMajor, groups);
  absl::StrAppendFormat(&packing.format, " by %d taps", taps);
  packing.pack = [=](const float* source, size_t part, float* packed) {
    const size_t group = part / panels.count();
    const size_t panel = part % panels.count();
    const size_t channels = panels.columns() / taps;
    const Range columns = panels.ColumnsOf(panel);
    source += group * panels.depth() * panels.columns();
    packed += (group * panels.size()) + panels.Offset(panel);
    for (size_t row = 0; row < panels.depth(); ++row, source += panels.columns()) {
      for (size_t i = columns.begin; i < columns.end; ++i) {
        *packed++ = source[(i % channels * taps) + (i / channels)];
      }
      packed = std::fill_n(packed, panels.RowLength(panel) - columns.size(), 0.F);
    }
  };
  return packing;
}

// The inputs that `tap` adds to `outputs`.
Range InputsReaching(const ops::WindowAxis& axis, int64_t tap, Range outputs) {
  const auto inputs_before = [&](size_t output) {
    const int64_t distance = static_cast<int64_t>(output) - axis.Position(0, tap);
    return std::min<size_t>(DivideUp(std::max<int64_t>(distance, 0), axis.stride), axis.input);
  };
  return {inputs_before(outputs.begin), inputs_before(outputs.end)};
}

class TransposedConv final : public IsaKernel {
 public:
  TransposedConv(const Microkernels& isa, const ImageWindow& window, size_t groups,
                 const Panels& panels, PackedOperand weights)
      : IsaKernel(isa, "transposed"),
        window_(window),
        groups_(groups),
        panels_(panels),
        weights_(std::move(weights)) {
    traits_.scratch_bytes =
        weights_.scratch_bytes() + (input_pixels() * pixel_terms() * sizeof(float));
  }

  absl::Status Run(const KernelArgs& args) const override {
    auto* terms = reinterpret_cast<float*>(args.scratch + weights_.scratch_bytes());
    if (input_pixels() > 0) FindTerms(args, terms);
    const size_t width = window_.x.output;
    const size_t channels = pixel_terms() / window_.taps();
    ParallelRanges(args.pool, window_.output_pixels(), channels, [&](Range pixels) {
      for (size_t pixel = pixels.begin; pixel < pixels.end;) {
        const size_t row = pixel / width;
        const Range columns{pixel % width, std::min(width, pixels.end - (row * width))};
        float* output = args.output<float>() + (row * width * channels);
        FillWithBias(args.input<float>(ops::Conv::kBias), channels, columns.size(),
                     output + (columns.begin * channels));
        SumTerms(terms, row, columns, output);
        pixel += columns.size();
      }
    });
    return absl::OkStatus();
  }

 private:
  size_t input_pixels() const { return window_.images * window_.y.input * window_.x.input; }
  size_t pixel_terms() const { return groups_ * panels_.columns(); }

  void FindTerms(const KernelArgs& args, float* terms) const {
    const float* weights = weights_.Get(args);
    ForEachGemmTask(args.pool, panels_, groups_, input_pixels(), [&](const GemmTask& task, int) {
      Multiply(panels_, task,
               {.a = args.input<float>(ops::Conv::kInput) + (task.rows.begin * window_.channels) +
                     (task.product * panels_.depth()),
                .a_stride = window_.channels,
                .packed_b = weights + (task.product * panels_.size()),
                .c = terms + (task.rows.begin * pixel_terms()) + (task.product * panels_.columns()),
                .c_stride = pixel_terms()});
    });
  }

  // Doubles what it has filled, since a pixel may be too short to copy quickly.
  static void FillWithBias(const float* bias, size_t channels, size_t pixels, float* output) {
    const size_t count = channels * pixels;
    if (bias == nullptr) return std::fill(output, output + count, 0.F);
    std::copy_n(bias, channels, output);
    for (size_t filled = channels; filled < count; filled *= 2) {
      std::copy_n(output, std::min(filled, count - filled), output + filled);
    }
  }

  // `row` counts through the whole batch, and `output` is its start.
  void SumTerms(const float* terms, size_t row, Range columns, float* output) const {
    const ops::WindowAxis& y = window_.y;
    const ops::WindowAxis& x = window_.x;
    const size_t width = panels_.columns() / window_.taps();
    const size_t channels = groups_ * width;
    for (int64_t ky = 0; ky < y.kernel; ++ky) {
      const Range source = InputsReaching(y, ky, {row % y.output, (row % y.output) + 1});
      if (source.size() == 0) continue;
      const size_t row_start = (row / y.output * y.input + source.begin) * x.input;
      for (int64_t kx = 0; kx < x.kernel; ++kx) {
        const Range inputs = InputsReaching(x, kx, columns);
        if (inputs.size() == 0) continue;
        const float* from =
            terms + ((row_start + inputs.begin) * pixel_terms()) + ((ky * x.kernel + kx) * width);
        float* to = output + (x.Position(static_cast<int64_t>(inputs.begin), kx) * channels);
        for (size_t group = 0; group < groups_; ++group) {
          isa_.direct->accumulate(from + (group * panels_.columns()), pixel_terms(), inputs.size(),
                                  width, to + (group * width), x.stride * channels);
        }
      }
    }
  }

  ImageWindow window_;
  size_t groups_;
  Panels panels_;
  PackedOperand weights_;
};

}  // namespace

MaybeKernel CreateConvTranspose(const KernelRequest& request, const Microkernels& isa) {
  const auto& op = ChannelsLast::Unwrap<ops::ConvTranspose>(request.node);
  const Shape input = OnnxInputShape(request);
  const Shape kernel = request.shape(ops::Conv::kWeights);
  const ImageWindow window(input, op.Geometry(input, kernel));
  const Panels panels(isa, 1, window.channels / op.group, window.taps() * kernel[1]);
  SENNIT_ASSIGN_OR_RETURN(
      PackedOperand weights,
      PackedOperand::Create(request, ops::Conv::kWeights,
                            TransposedPacking(panels, op.group, window.taps())));
  return std::make_unique<TransposedConv>(isa, window, op.group, panels, std::move(weights));
}

}  // namespace sennit::cpu

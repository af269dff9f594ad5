// Convolution of very few input channels, as in the first layer of a network. Its products are so
// short that listing an address for each would cost as much as the arithmetic. Instead, each task
// copies the rows under its windows, with their padding written out, and reads them in place.
#include "compute/cpu/direct/factories.h"
#include "compute/cpu/direct/microkernels.h"
#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/panels.h"
#include "compute/cpu/kernels/image_window.h"

namespace sennit::cpu {
namespace {

class StemConv final : public IsaKernel {
 public:
  using Microkernel = void (*)(const StemRow& row);

  StemConv(const Microkernels& isa, Microkernel microkernel, const ConvProblem& conv,
           const Panels& panels, PackedOperand weights)
      : IsaKernel(isa, "stem"),
        microkernel_(microkernel),
        window_(conv.window),
        activation_(conv.op.activation),
        panels_(panels),
        weights_(std::move(weights)) {
    traits_.scratch_bytes = weights_.scratch_bytes();
    traits_.thread_scratch_bytes = window_.y.kernel * CopyLength(kTaskPixels) * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float* weights = weights_.Get(args);
    const size_t width = window_.x.output;
    const size_t parts = DivideUp(width, kTaskPixels);
    args.pool.ParallelFor(window_.images * window_.y.output * parts, [&](size_t task, int thread) {
      const size_t first = task % parts * kTaskPixels;
      Convolve(args, weights, task / parts, {first, std::min(first + kTaskPixels, width)},
               args.thread_scratch<float>(thread));
    });
    return absl::OkStatus();
  }

 private:
  // Whole tiles, and few enough that threads can share one long row.
  static constexpr size_t kTaskPixels = 240;

  size_t CopyLength(size_t pixels) const {
    return (((pixels + StemRow::kPixelGroup) * window_.x.stride) + window_.x.kernel) *
           window_.channels;
  }

  // Copies `length` floats from `start`, which may lie outside the row.
  void CopyWithPadding(const float* row, int64_t start, int64_t length, float* copy) const {
    const auto row_length = static_cast<int64_t>(window_.input_row_length());
    const int64_t begin = std::clamp<int64_t>(-start, 0, length);
    const int64_t end = std::clamp(row_length - start, begin, length);
    std::fill(copy, copy + begin, 0.F);
    if (begin < end) std::copy(row + (start + begin), row + (start + end), copy + begin);
    std::fill(copy + end, copy + length, 0.F);
  }

  // `row` counts through the whole batch.
  void Convolve(const KernelArgs& args, const float* weights, size_t row, Range pixels,
                float* copy) const {
    const ops::WindowAxis& y = window_.y;
    const auto in_image = static_cast<int64_t>(row % y.output);
    const Range taps = TapsInside(y, in_image);
    const size_t length = CopyLength(pixels.size());
    const int64_t start = window_.x.Position(static_cast<int64_t>(pixels.begin), 0) *
                          static_cast<int64_t>(window_.channels);
    for (size_t tap = taps.begin; tap < taps.end; ++tap) {
      const size_t source =
          (row / y.output * y.input) + y.Position(in_image, static_cast<int64_t>(tap));
      CopyWithPadding(args.input<float>(ops::Conv::kInput) + (source * window_.input_row_length()),
                      start, static_cast<int64_t>(length), copy + ((tap - taps.begin) * length));
    }

    const size_t depth = window_.x.kernel * window_.channels;
    const size_t offset = ((row * window_.x.output) + pixels.begin) * panels_.columns();
    float* output = args.output<float>() + offset;
    for (size_t panel = 0; panel < panels_.count(); ++panel) {
      const Range columns = panels_.ColumnsOf(panel);
      microkernel_(
          {.pixels = pixels.size(),
           .channels = columns.size(),
           .kernel_rows = taps.size(),
           .depth = depth,
           .input = copy,
           .input_row_stride = length,
           .weights =
               weights + panels_.Offset(panel) + (taps.begin * depth * panels_.RowLength(panel)),
           .output = output + columns.begin,
           .output_stride = panels_.columns(),
           .tail = MakeTail(
               OffsetOrNull(args.input<float>(ops::Conv::kBias), columns.begin),
               OffsetOrNull(args.input<float>(ops::Conv::kResidual), offset + columns.begin),
               activation_)});
    }
    if (NeedsOwnPass(activation_)) {
      isa_.activate(activation_, output, pixels.size() * panels_.columns(), output);
    }
  }

  Microkernel microkernel_;
  ImageWindow window_;
  ops::Activation activation_;
  Panels panels_;
  PackedOperand weights_;
};

}  // namespace

MaybeKernel CreateStemConv(const KernelRequest& request, const Microkernels& isa) {
  // A matrix product runs its tiles on across rows, which is better for rows shorter than a tile.
  constexpr int64_t kShortestRow = 12;
  const ConvProblem conv(request);
  const ops::WindowAxis& x = conv.window.x;
  const auto* step = std::ranges::find(StemRow::kSteps, conv.window.channels * x.stride);
  if (step == StemRow::kSteps.end() || conv.groups != 1 || x.kernel == 1 || x.dilation != 1 ||
      x.output < kShortestRow) {
    return nullptr;
  }
  const Panels panels(isa, conv.window.taps(), conv.window.channels, conv.output_channels);
  SENNIT_ASSIGN_OR_RETURN(
      PackedOperand weights,
      PackedOperand::Create(request, ops::Conv::kWeights,
                            panels.MakePacking(Panels::Source::kColumnMajor, 1)));
  return std::make_unique<StemConv>(isa, isa.direct->stem[step - StemRow::kSteps.begin()], conv,
                                    panels, std::move(weights));
}

}  // namespace sennit::cpu

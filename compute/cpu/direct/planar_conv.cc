// Convolution with too few output channels to fill a vector, which holds neighbouring pixels
// instead.
//
// The input is first copied into planes, [image][row][phase][channel][column], with its left and
// right padding written out. Under a stride of s, padded column i is column i / s of phase i % s,
// so that what one tap reads for neighbouring outputs is contiguous.
#include <vector>

#include "compute/cpu/direct/factories.h"
#include "compute/cpu/direct/microkernels.h"
#include "compute/cpu/fused_tail.h"
#include "compute/cpu/kernels/image_window.h"
#include "compute/cpu/packed_operand.h"

namespace sennit::cpu {
namespace {

// Columns in a plane, for outputs padded to whole vectors.
size_t PlaneWidth(const ops::WindowAxis& x, size_t lanes) {
  return AlignUp(AlignUp(x.output, lanes) + ((x.reach() - 1) / x.stride), lanes);
}

// Compares the cost of an output row, in multiply-adds of whole vectors.
bool PlanesBeatMatrixProduct(const ConvProblem& conv, const Microkernels& isa) {
  // Two pipes with a latency of four need this many sums, which one column of a tile may lack.
  constexpr double kSumsInFlight = 8;
  // An unaligned load, and moving one pixel's vector of channels into or out of planes.
  constexpr double kLoad = 2;
  constexpr double kTransposition = 10;
  const ImageWindow& window = conv.window;
  const auto vectors = [&](size_t count) {
    return static_cast<double>(DivideUp(count, isa.lanes));
  };
  const auto depth = static_cast<double>(window.taps() * window.channels);
  const auto outputs = static_cast<double>(conv.output_channels);
  const auto width = static_cast<double>(window.x.output);
  const auto passes =
      static_cast<double>(DivideUp(conv.output_channels, DirectMicrokernels::kPlanarChannels));
  const double copied = static_cast<double>(PlaneWidth(window.x, isa.lanes)) *
                        static_cast<double>(window.x.stride * window.y.stride);

  const double product =
      depth * width *
      std::max(vectors(conv.output_channels), kSumsInFlight / static_cast<double>(isa.gemm_rows));
  const double planes = (depth * vectors(window.x.output) * std::max(outputs, kLoad * passes)) +
                        (kTransposition * ((copied * vectors(window.channels)) +
                                           (width * vectors(conv.output_channels))));
  // The model is rough, so planes must win clearly.
  return planes < 0.85 * product;
}

class PlanarConv final : public IsaKernel {
 public:
  PlanarConv(const Microkernels& isa, const ConvProblem& conv, PackedOperand weights)
      : IsaKernel(isa, "planar"),
        window_(conv.window),
        outputs_(conv.output_channels),
        activation_(conv.op.activation),
        weights_(std::move(weights)),
        plane_width_(PlaneWidth(window_.x, isa.lanes)) {
    const ops::WindowAxis& x = window_.x;
    for (size_t channel = 0; channel < window_.channels; ++channel) {
      for (int64_t column = 0; column < x.reach(); column += x.dilation) {
        const size_t plane = (column % x.stride * window_.channels) + channel;
        offsets_.push_back((plane * plane_width_) + (column / x.stride));
      }
    }
    traits_.scratch_bytes = weights_.scratch_bytes() +
                            (window_.images * window_.y.input * row_length() * sizeof(float));
    traits_.thread_scratch_bytes = outputs_ * kTaskVectors * isa.lanes * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float* weights = weights_.Get(args);
    auto* planes = reinterpret_cast<float*>(args.scratch + weights_.scratch_bytes());
    ParallelRanges(args.pool, window_.images * window_.y.input, row_length(), [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) {
        CopyToPlanes(args.input<float>(ops::Conv::kInput) + (row * window_.input_row_length()),
                     planes + (row * row_length()));
      }
    });
    const size_t vectors = DivideUp(window_.x.output, isa_.lanes);
    const size_t parts = DivideUp(vectors, kTaskVectors);
    args.pool.ParallelFor(window_.images * window_.y.output * parts, [&](size_t task, int thread) {
      Convolve(args, planes, weights, task / parts, Share(vectors, task % parts, parts),
               args.thread_scratch<float>(thread));
    });
    return absl::OkStatus();
  }

 private:
  // A few tiles, so that threads can share one long row.
  static constexpr size_t kTaskVectors = 24;

  // All the planes of one input row.
  size_t row_length() const { return window_.x.stride * window_.channels * plane_width_; }

  void CopyToPlanes(const float* input, float* planes) const {
    const ops::WindowAxis& x = window_.x;
    const size_t channels = window_.channels;
    const size_t step = x.stride * channels;
    std::fill_n(planes, row_length(), 0.F);
    for (int64_t phase = 0; phase < x.stride; ++phase, planes += channels * plane_width_) {
      const auto columns_before = [&](int64_t padded) {
        return std::min(DivideUp(std::max<int64_t>(padded - phase, 0), x.stride), plane_width_);
      };
      const Range inside{columns_before(x.pad_begin), columns_before(x.pad_begin + x.input)};
      if (inside.size() == 0) continue;
      const float* from = input + (((inside.begin * x.stride) + phase - x.pad_begin) * channels);
      if (channels == 1) {
        for (size_t i = 0; i < inside.size(); ++i) planes[inside.begin + i] = from[i * step];
      } else {
        isa_.transpose(from, step, inside.size(), channels, planes + inside.begin, plane_width_);
      }
    }
  }

  // `row` counts through the whole batch.
  void Convolve(const KernelArgs& args, const float* planes, const float* weights, size_t row,
                Range vectors, float* sums) const {
    const ops::WindowAxis& y = window_.y;
    const auto in_image = static_cast<int64_t>(row % y.output);
    const Range taps = TapsInside(y, in_image);
    const size_t top = FirstPosition(y, in_image, taps);
    const size_t first = vectors.begin * isa_.lanes;
    isa_.direct->planar(
        {.vectors = vectors.size(),
         .output_channels = outputs_,
         .kernel_rows = taps.size(),
         .input = planes + ((row / y.output * y.input + top) * row_length()) + first,
         .input_row_stride = y.dilation * row_length(),
         .offsets = offsets_.data(),
         .taps = offsets_.size(),
         .weights = weights + (taps.begin * offsets_.size() * outputs_),
         .bias = args.input<float>(ops::Conv::kBias),
         .output = sums});

    const size_t padded = vectors.size() * isa_.lanes;
    const size_t pixels = std::min<size_t>(padded, window_.x.output - first);
    const size_t offset = ((row * window_.x.output) + first) * outputs_;
    const size_t count = pixels * outputs_;
    float* output = args.output<float>() + offset;
    if (outputs_ == 1) {
      std::copy_n(sums, count, output);
    } else {
      isa_.transpose(sums, padded, outputs_, pixels, output, outputs_);
    }
    if (const auto* residual = args.input<float>(ops::Conv::kResidual)) {
      isa_.direct->accumulate(residual + offset, count, 1, count, output, count);
    }
    if (activation_) isa_.activate(activation_, output, count, output);
  }

  ImageWindow window_;
  size_t outputs_;
  ops::Activation activation_;
  PackedOperand weights_;
  size_t plane_width_;
  // [channel][kernel column].
  std::vector<size_t> offsets_;
};

// [kernel row][channel][kernel column][output channel].
Packing PlanarPacking(const ConvProblem& conv) {
  const size_t outputs = conv.output_channels;
  const size_t channels = conv.window.channels;
  const size_t height = conv.window.y.kernel;
  const size_t width = conv.window.x.kernel;
  return {.format = absl::StrFormat("planar %dx%dx%dx%d", outputs, channels, height, width),
          .floats = outputs * channels * height * width,
          .pack = [=](const float* source, size_t /*part*/, float* packed) {
            for (size_t i = 0; i < outputs * channels * height; ++i, source += width) {
              const size_t kernel_row = (i % height * channels) + (i / height % channels);
              float* to = packed + (kernel_row * width * outputs) + (i / height / channels);
              for (size_t x = 0; x < width; ++x) to[x * outputs] = source[x];
            }
          }};
}

}  // namespace

MaybeKernel CreatePlanarConv(const KernelRequest& request, const Microkernels& isa) {
  const ConvProblem conv(request);
  if (conv.groups != 1 || !PlanesBeatMatrixProduct(conv, isa)) return nullptr;
  SENNIT_ASSIGN_OR_RETURN(PackedOperand weights,
                          PackedOperand::Create(request, ops::Conv::kWeights, PlanarPacking(conv)));
  return std::make_unique<PlanarConv>(isa, conv, std::move(weights));
}

}  // namespace sennit::cpu

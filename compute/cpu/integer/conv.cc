// Quantised convolution: depthwise, or else as a matrix product for each group.
#include <algorithm>
#include <cstring>
#include <utility>

#include "compute/cpu/integer/factories.h"
#include "compute/cpu/integer/product.h"
#include "compute/cpu/kernels/image_window.h"

namespace sennit::cpu {
namespace {

struct IntegerConvProblem {
  explicit IntegerConvProblem(const KernelRequest& request)
      : op(ChannelsLast::Unwrap<ops::QuantisedConv>(request.node)),
        window(OnnxInputShape(request),
               op.conv.Geometry(OnnxInputShape(request), request.shape(ops::Conv::kWeights))),
        groups(op.conv.group),
        output_channels(request.output_shape().back()) {}

  bool is_pointwise() const {
    const auto is_identity = [](const ops::WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
    };
    return is_identity(window.y) && is_identity(window.x);
  }

  const ops::QuantisedConv& op;
  ImageWindow window;
  size_t groups;
  size_t output_channels;
};

// Unless the input is the matrix, each task gathers the windows of its pixels into rows. Bytes are
// about as cheap to copy as the addresses of taps are to list, and rows need no padded channels.
class IntegerConv final : public IntegerGemm {
 public:
  IntegerConv(const Microkernels& isa, const KernelRequest& request, const IntegerConvProblem& conv,
              IntegerWeights weights)
      : IntegerGemm(isa, conv.is_pointwise() ? "int8 pointwise" : "int8 gathered", request, conv.op,
                    std::move(weights),
                    {.rows = conv.window.output_pixels(),
                     .output_stride = conv.output_channels,
                     .product_stride = conv.output_channels / conv.groups,
                     .gathers = !conv.is_pointwise()}),
        window_(conv.window),
        is_pointwise_(conv.is_pointwise()),
        taps_adjoin_(conv.groups == 1 && window_.x.dilation == 1) {}

  absl::Status Run(const KernelArgs& args) const override {
    const auto* input = args.input<uint8_t>(ops::QuantisedProduct::kInput);
    const Source whole{input,
                       input + (window_.images * window_.y.input * window_.input_row_length()),
                       static_cast<uint8_t>(input_.Read(args).zero_point)};
    Multiply(args, [&](const GemmTask& task, uint8_t* buffer) -> Rows {
      Source group = whole;
      group.first += task.product * weights_.shape().depth;
      if (is_pointwise_) {
        return {group.first + (task.rows.begin * window_.channels), window_.channels};
      }
      for (size_t pixel = task.rows.begin; pixel < task.rows.end;) {
        const size_t column = pixel % window_.x.output;
        const size_t count = std::min(window_.x.output - column, task.rows.end - pixel);
        Gather(group, pixel / window_.x.output, {column, column + count},
               buffer + ((pixel - task.rows.begin) * gathered_stride()));
        pixel += count;
      }
      return {buffer, gathered_stride()};
    });
    return absl::OkStatus();
  }

 private:
  struct Source {
    const uint8_t* first;
    const uint8_t* end;
    uint8_t padding;
  };

  // Windows are written in order, so a short run may be copied in one move that overshoots.
  static constexpr size_t kShortRun = 32;
  static_assert(kShortRun <= kRowSlack);

  // The input rows under one row of output.
  struct Band {
    Range taps;
    const uint8_t* top;
    size_t stride;
  };

  // The outputs whose windows meet no padding.
  static Range Interior(const ops::WindowAxis& axis) {
    const int64_t room = axis.input + axis.pad_begin - axis.reach();
    return {DivideUp(axis.pad_begin, axis.stride),
            static_cast<size_t>(room < 0 ? 0 : (room / axis.stride) + 1)};
  }

  // Some pixels of one output row, which counts through the whole batch.
  void Gather(const Source& source, size_t output_row, Range pixels, uint8_t* buffer) const {
    const ops::WindowAxis& y = window_.y;
    const auto in_image = static_cast<int64_t>(output_row % y.output);
    const Range taps = TapsInside(y, in_image);
    const size_t top = (output_row / y.output * y.input) + FirstPosition(y, in_image, taps);
    const size_t length = window_.input_row_length();
    const Band band{taps, source.first + (top * length), y.dilation * length};

    Range plain{std::max(pixels.begin, interior_.begin), std::min(pixels.end, interior_.end)};
    if (!taps_adjoin_ || std::cmp_not_equal(taps.size(), y.kernel) || plain.begin >= plain.end) {
      plain = {pixels.end, pixels.end};
    }
    const size_t stride = gathered_stride();
    for (size_t pixel = pixels.begin; pixel < plain.begin; ++pixel, buffer += stride) {
      GatherWindow(band, static_cast<int64_t>(pixel), source.padding, buffer);
    }
    if (plain.size() > 0) GatherInterior(band, plain, source.end, buffer);
    buffer += plain.size() * stride;
    for (size_t pixel = plain.end; pixel < pixels.end; ++pixel, buffer += stride) {
      GatherWindow(band, static_cast<int64_t>(pixel), source.padding, buffer);
    }
  }

  void GatherInterior(const Band band, Range pixels, const uint8_t* end, uint8_t* buffer) const {
    const size_t run = window_.x.kernel * window_.channels;
    const size_t step = window_.x.stride * window_.channels;
    const size_t stride = gathered_stride();
    const size_t rows = band.taps.size();
    const uint8_t* first =
        band.top + (window_.x.Position(static_cast<int64_t>(pixels.begin), 0) * window_.channels);
    const auto copy = [&](auto bytes) {
      for (size_t pixel = 0; pixel < pixels.size(); ++pixel) {
        for (size_t r = 0; r < rows; ++r) {
          std::memcpy(buffer + (pixel * stride) + (r * run),
                      first + (pixel * step) + (r * band.stride), bytes);
        }
      }
    };
    const size_t last = ((pixels.size() - 1) * step) + ((rows - 1) * band.stride);
    if (run > kShortRun || std::cmp_greater(last + kShortRun, end - first)) return copy(run);
    if (run > kShortRun / 2) return copy(std::integral_constant<size_t, kShortRun>());
    copy(std::integral_constant<size_t, kShortRun / 2>());
  }

  void GatherWindow(const Band& band, int64_t pixel, uint8_t padding, uint8_t* buffer) const {
    const ops::WindowAxis& x = window_.x;
    const size_t depth = weights_.shape().depth;
    const size_t run = x.kernel * depth;
    const Range columns = TapsInside(x, pixel);
    if (band.taps.size() * columns.size() < window_.taps()) {
      std::memset(buffer, padding, window_.y.kernel * run);
    }
    if (columns.size() == 0) return;
    const size_t left = FirstPosition(x, pixel, columns) * window_.channels;
    const size_t pieces = taps_adjoin_ ? 1 : columns.size();
    const size_t bytes = taps_adjoin_ ? columns.size() * depth : depth;
    for (size_t r = 0; r < band.taps.size(); ++r) {
      const uint8_t* from = band.top + (r * band.stride) + left;
      uint8_t* to = buffer + ((band.taps.begin + r) * run) + (columns.begin * depth);
      for (size_t c = 0; c < pieces; ++c) {
        std::memcpy(to + (c * depth), from + (c * x.dilation * window_.channels), bytes);
      }
    }
  }

  ImageWindow window_;
  bool is_pointwise_;
  bool taps_adjoin_;
  Range interior_ = Interior(window_.x);
};

// Each task copies the input under a strip of output rows, unsigned and with its padding written
// out, so that the microkernel meets no edges.
class IntegerDepthwise final : public IntegerProduct {
 public:
  IntegerDepthwise(const Microkernels& isa, const KernelRequest& request,
                   const IntegerConvProblem& conv, IntegerWeights weights)
      : IntegerProduct(isa, "int8 depthwise", request, conv.op, std::move(weights)),
        window_(conv.window),
        row_bytes_(Covered(window_.x, window_.x.output) * window_.channels) {
    constexpr size_t kStripBytes = size_t{96} * 1024;
    strip_rows_ =
        std::clamp<size_t>(kStripBytes / (row_bytes_ * window_.y.stride), 1, window_.y.output);
    const size_t slack = (kDepthwiseTilePixels * window_.x.stride * window_.channels) + kAlignment;
    traits_.thread_scratch_bytes = (Covered(window_.y, strip_rows_) * row_bytes_) + slack;
  }

  // The extent of padded input that a run of outputs reads.
  static size_t Covered(const ops::WindowAxis& axis, size_t outputs) {
    return ((outputs - 1) * axis.stride) + axis.reach();
  }

  absl::Status Run(const KernelArgs& args) const override {
    // Multiply-adds that repay handing a task to another thread.
    constexpr size_t kLeastWork = size_t{1} << 14;
    const size_t height = window_.y.output;
    const size_t work = height * window_.x.output * window_.channels * window_.taps();
    const size_t threads =
        std::clamp<size_t>(work / kLeastWork, 1, DivideUp(args.pool.threads(), window_.images));
    const size_t strips = std::min(AlignUp(DivideUp(height, strip_rows_), threads), height);
    IntegerEnding ending = MakeEnding(args);
    const auto* weights =
        static_cast<const int32_t*>(weights_.Select(weights_.Get(args), 0, ending));
    args.pool.ParallelFor(window_.images * strips, [&](size_t task, int thread) {
      const size_t image = task / strips;
      const Range rows = Share(height, task % strips, strips);
      auto* strip = args.thread_scratch<uint8_t>(thread);
      CopyStrip(args, image, rows, strip);
      const size_t width = window_.x.output;
      integers_.depthwise(
          {.channels = window_.channels,
           .rows = rows.size(),
           .pixels = width,
           .input = strip,
           .row_stride = window_.y.stride * row_bytes_,
           .pixel_stride = window_.x.stride * window_.channels,
           .kernel_height = static_cast<size_t>(window_.y.kernel),
           .kernel_width = static_cast<size_t>(window_.x.kernel),
           .tap_row_stride = window_.y.dilation * row_bytes_,
           .tap_column_stride = window_.x.dilation * window_.channels,
           .weights = weights,
           .output = OutputAt(args, ((image * height) + rows.begin) * width * window_.channels)},
          ending);
    });
    return absl::OkStatus();
  }

 private:
  void CopyStrip(const KernelArgs& args, size_t image, Range rows, uint8_t* to) const {
    const ByteFormat format = input_.Read(args);
    const int padding = format.unsigned_zero_point();
    const size_t input_length = window_.input_row_length();
    const size_t left = std::min(window_.x.pad_begin * window_.channels, row_bytes_);
    const size_t length = std::min(input_length, row_bytes_ - left);
    int64_t y = window_.y.Position(static_cast<int64_t>(rows.begin), 0);
    for (size_t i = 0; i < Covered(window_.y, rows.size()); ++i, ++y, to += row_bytes_) {
      if (y < 0 || y >= window_.y.input || length == 0) {
        std::memset(to, padding, row_bytes_);
        continue;
      }
      const uint8_t* from = args.input<uint8_t>(ops::QuantisedProduct::kInput) +
                            (((image * window_.y.input) + y) * input_length);
      std::memset(to, padding, left);
      if (format.is_signed) {
        integers_.flip_signs(from, length, to + left);
      } else {
        std::memcpy(to + left, from, length);
      }
      std::memset(to + left + length, padding, row_bytes_ - left - length);
    }
  }

  ImageWindow window_;
  size_t row_bytes_;
  size_t strip_rows_;
};

// Whether writing the padding out costs little more than the input itself.
bool HasModestPadding(const ops::WindowAxis& axis) {
  constexpr int64_t kFewPixels = 16;
  return axis.pad_begin + axis.pad_end + axis.stride <= (2 * axis.input) + kFewPixels;
}

}  // namespace

MaybeKernel CreateIntegerDepthwise(const KernelRequest& request, const Microkernels& isa) {
  const IntegerConvProblem conv(request);
  if (conv.groups == 1 || conv.groups != conv.window.channels ||
      conv.groups != conv.output_channels || !HasModestPadding(conv.window.y) ||
      !HasModestPadding(conv.window.x)) {
    return nullptr;
  }
  SENNIT_ASSIGN_OR_RETURN(
      IntegerWeights weights,
      IntegerWeights::Create(request, *isa.integer, IntegerWeights::Use::kDepthwise,
                             {.taps = conv.window.taps(), .depth = 1, .columns = conv.groups}));
  return std::make_unique<IntegerDepthwise>(isa, request, conv, std::move(weights));
}

MaybeKernel CreateIntegerConv(const KernelRequest& request, const Microkernels& isa) {
  const IntegerConvProblem conv(request);
  SENNIT_ASSIGN_OR_RETURN(IntegerWeights weights,
                          IntegerWeights::Create(request, *isa.integer, IntegerWeights::Use::kGemm,
                                                 {.matrices = conv.groups,
                                                  .taps = conv.window.taps(),
                                                  .depth = conv.window.channels / conv.groups,
                                                  .columns = conv.output_channels / conv.groups}));
  return std::make_unique<IntegerConv>(isa, request, conv, std::move(weights));
}

}  // namespace sennit::cpu

// Max pooling of 8-bit images.
#include "compute/cpu/integer/factories.h"
#include "compute/cpu/integer/microkernels.h"
#include "compute/cpu/kernels/image_window.h"
#include "graph/ops/pooling.h"

namespace sennit::cpu {
namespace {

class BytePool final : public IsaKernel {
 public:
  BytePool(const Microkernels& isa, const ImageWindow& window, bool is_signed)
      : IsaKernel(isa, "int8 pool"), window_(window), flip_(is_signed ? kSignBit : 0) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t work = window_.x.output * window_.taps() * window_.channels / sizeof(float);
    ParallelRanges(args.pool, window_.images * window_.y.output, work, [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) PoolRow(args, row);
    });
    return absl::OkStatus();
  }

 private:
  // `row` counts through the whole batch.
  void PoolRow(const KernelArgs& args, size_t row) const {
    const ops::WindowAxis& y = window_.y;
    const ops::WindowAxis& x = window_.x;
    const auto in_image = static_cast<int64_t>(row % y.output);
    const Range rows = TapsInside(y, in_image);
    const size_t top = (row / y.output * y.input) + FirstPosition(y, in_image, rows);
    const uint8_t* input = args.input<uint8_t>(0) + (top * window_.input_row_length());
    uint8_t* output = args.output<uint8_t>() + (row * x.output * window_.channels);
    BytePoolWindow taps{.rows = rows.size(),
                        .row_stride = y.dilation * window_.input_row_length(),
                        .column_stride = x.dilation * window_.channels,
                        .channels = window_.channels,
                        .flip = flip_};
    for (int64_t pixel = 0; pixel < x.output; ++pixel, output += window_.channels) {
      const Range columns = TapsInside(x, pixel);
      taps.columns = columns.size();
      taps.input = input + (FirstPosition(x, pixel, columns) * window_.channels);
      isa_.integer->max_pool(taps, output);
    }
  }

  ImageWindow window_;
  uint8_t flip_;
};

}  // namespace

MaybeKernel CreateBytePool(const KernelRequest& request, const Microkernels& isa) {
  const auto& pool = ChannelsLast::Unwrap<ops::Pool>(request.node);
  const Shape input = OnnxInputShape(request);
  return std::make_unique<BytePool>(isa, ImageWindow(input, pool.Geometry(input)),
                                    request.type(0) == DataType::kInt8);
}

}  // namespace sennit::cpu

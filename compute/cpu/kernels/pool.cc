// Max and average pooling.
#include <algorithm>

#include "compute/cpu/kernels/factories.h"
#include "compute/cpu/kernels/image_window.h"
#include "graph/ops/pooling.h"

namespace sennit::cpu {
namespace {

enum class Summary : uint8_t { kMax, kMean, kMeanWithPads };

class PoolKernel final : public IsaKernel {
 public:
  PoolKernel(const Microkernels& isa, Summary summary, const ImageWindow& window)
      : IsaKernel(isa, "pool"), summary_(summary), window_(window) {}

  absl::Status Run(const KernelArgs& args) const override {
    // A global pool has too few rows to share out, so its channels are cut as well.
    constexpr size_t kSliceChannels = 256;
    const size_t slices = window_.y.output == 1 ? DivideUp(window_.channels, kSliceChannels) : 1;
    const size_t width = slices == 1 ? window_.channels : kSliceChannels;
    const size_t items = window_.images * window_.y.output * slices;
    ParallelRanges(args.pool, items, window_.x.output * window_.taps() * width, [&](Range range) {
      for (size_t item = range.begin; item < range.end; ++item) {
        const size_t channel = item % slices * width;
        PoolRow(args, item / slices, {channel, std::min(channel + width, window_.channels)});
      }
    });
    return absl::OkStatus();
  }

 private:
  // One axis's factor in the divisor.
  size_t Counted(const ops::WindowAxis& axis, int64_t output, Range inside) const {
    if (summary_ == Summary::kMean) return inside.size();
    return TapsBetween(axis, output, -axis.pad_begin, axis.input + axis.pad_end).size();
  }

  // `row` counts through the whole batch.
  void PoolRow(const KernelArgs& args, size_t row, Range channels) const {
    const ops::WindowAxis& y = window_.y;
    const ops::WindowAxis& x = window_.x;
    const auto in_image = static_cast<int64_t>(row % y.output);
    const Range rows = TapsInside(y, in_image);
    const size_t top = (row / y.output * y.input) + FirstPosition(y, in_image, rows);
    const float* input = args.input<float>(0) + (top * window_.input_row_length()) + channels.begin;
    float* output = args.output<float>() + (row * x.output * window_.channels) + channels.begin;
    PoolWindow taps{.rows = rows.size(),
                    .row_stride = y.dilation * window_.input_row_length(),
                    .column_stride = x.dilation * window_.channels,
                    .channels = channels.size()};
    for (int64_t pixel = 0; pixel < x.output; ++pixel, output += window_.channels) {
      const Range columns = TapsInside(x, pixel);
      taps.columns = columns.size();
      taps.input = input + (FirstPosition(x, pixel, columns) * window_.channels);
      if (summary_ == Summary::kMax) {
        isa_.max_pool(taps, output);
      } else {
        const size_t divisor = Counted(y, in_image, rows) * Counted(x, pixel, columns);
        isa_.sum_pool(taps, 1 / static_cast<float>(divisor), output);
      }
    }
  }

  Summary summary_;
  ImageWindow window_;
};

}  // namespace

MaybeKernel CreatePool(const KernelRequest& request, const Microkernels& isa) {
  const auto& pool = ChannelsLast::Unwrap<ops::Pool>(request.node);
  const Shape input = OnnxInputShape(request);
  const Summary mean = pool.count_include_pad ? Summary::kMeanWithPads : Summary::kMean;
  return std::make_unique<PoolKernel>(isa,
                                      pool.kind == ops::Pool::Kind::kMax ? Summary::kMax : mean,
                                      ImageWindow(input, pool.Geometry(input)));
}

}  // namespace sennit::cpu

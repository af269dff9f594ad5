#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/warp/microkernels.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {
namespace {

class WarpKernel final : public IsaKernel {
 public:
  WarpKernel(const Microkernels& isa, const KernelRequest& request, const vision::Warp& op)
      : IsaKernel(isa, op.bilinear ? "warp bilinear" : "warp nearest"),
        op_(op),
        input_(request.shape(0)),
        output_(request.output_shape()),
        transform_stride_(op.TransformStride(request.shape(1))),
        sample_(isa.vision->warp->find_sampler(op.bilinear, input_.channels)) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t height = output_.height;
    ParallelRanges(args.pool, output_.images * height, output_.row_elements(), [&](Range rows) {
      WarpPositions positions = {};
      for (size_t row = rows.begin; row < rows.end; ++row) {
        WarpRow(args, row / height, row % height, positions);
      }
    });
    return absl::OkStatus();
  }

 private:
  void WarpRow(const KernelArgs& args, size_t image, size_t row, WarpPositions& positions) const {
    using enum vision::Warp::Kind;
    const WarpSource source = {args.input<uint8_t>(0) + (image * input_.image_elements()),
                               static_cast<int32_t>(input_.height),
                               static_cast<int32_t>(input_.width), op_.border};
    const float* transform = args.input<float>(1) + (image * transform_stride_);
    uint8_t* output = args.output<uint8_t>() + (image * output_.image_elements());
    const size_t width = output_.width;
    for (size_t column = 0; column < width; column += WarpPositions::kPixels) {
      const size_t count = std::min(WarpPositions::kPixels, width - column);
      const size_t first = (row * width) + column;
      if (op_.kind == kRemap) {
        isa_.vision->warp->read_map(transform + (2 * first), count, positions);
        PrefetchMap(transform, first + count);
      } else {
        isa_.vision->warp->apply_matrix(transform, op_.kind == kPerspective, row, column,
                                        positions);
      }
      sample_(source, positions, count, output + (first * output_.channels));
    }
  }

  // The next block's part arrives while this one is sampled.
  void PrefetchMap(const float* map, size_t first) const {
    constexpr size_t kPairsInLine = 8;
    const size_t end =
        std::min<size_t>(first + WarpPositions::kPixels, output_.height * output_.width);
    for (size_t i = first; i < end; i += kPairsInLine) __builtin_prefetch(map + (2 * i));
  }

  const vision::Warp& op_;
  vision::ImageShape input_;
  vision::ImageShape output_;
  size_t transform_stride_;
  WarpSampler sample_;
};

}  // namespace

MaybeKernel CreateWarpKernel(const KernelRequest& request, const Microkernels& isa) {
  const auto* op = request.node.as<vision::Warp>();
  if (op == nullptr) return nullptr;
  return std::make_unique<WarpKernel>(isa, request, *op);
}

}  // namespace sennit::cpu

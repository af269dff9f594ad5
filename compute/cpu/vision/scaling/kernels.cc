#include <cstring>

#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/scaling/scaler.h"

namespace sennit::cpu {
namespace {

class ScaleKernel final : public IsaKernel {
 public:
  ScaleKernel(const KernelRequest& request, const Microkernels& isa, const vision::Framing& framing)
      : IsaKernel(isa, "scale"),
        source_(request.shape(0)),
        output_(request.output_shape()),
        scaler_(*isa.vision->scaling, framing, source_) {
    traits_.scratch_bytes = scaler_.halfway_bytes();
    traits_.thread_scratch_bytes = scaler_.work_bytes();
  }

  absl::Status Run(const KernelArgs& args) const override {
    auto* halfway = reinterpret_cast<uint8_t*>(args.scratch);
    for (int64_t n = 0; n < source_.images; ++n) {
      const uint8_t* source = args.input<uint8_t>(0) + n * source_.image_elements();
      uint8_t* output = args.output<uint8_t>() + n * output_.image_elements();
      args.pool.ParallelFor(scaler_.bands(), [&](size_t band, int thread) {
        scaler_.Across(band, source, args.thread_scratch<uint8_t>(thread), halfway);
      });
      ParallelRanges(args.pool, output_.height, output_.row_elements(),
                     [&](Range rows) { scaler_.Down(rows, halfway, output); });
    }
    return absl::OkStatus();
  }

 private:
  vision::ImageShape source_;
  vision::ImageShape output_;
  Scaler scaler_;
};

// For grey images at half size, which need no transposing.
class HalveKernel final : public IsaKernel {
 public:
  static bool Covers(const KernelRequest& request, const vision::Framing& framing) {
    const vision::ImageShape source(request.shape(0));
    return source.channels == 1 && source.height == 2 * framing.height &&
           source.width == 2 * framing.width &&
           (framing.interpolation == vision::Interpolation::kBilinear ||
            framing.interpolation == vision::Interpolation::kArea);
  }

  HalveKernel(const KernelRequest& request, const Microkernels& isa)
      : IsaKernel(isa, "scale by half"), output_(request.output_shape()) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t width = output_.width;
    ParallelRanges(args.pool, output_.images * output_.height, width, [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) {
        isa_.vision->scaling->halve(args.input<uint8_t>(0) + 4 * row * width, width,
                                    args.output<uint8_t>() + row * width);
      }
    });
    return absl::OkStatus();
  }

 private:
  vision::ImageShape output_;
};

class CropKernel final : public IsaKernel {
 public:
  CropKernel(const KernelRequest& request, const Microkernels& isa, const vision::Framing& framing)
      : IsaKernel(isa, "crop"), source_(request.shape(0)), output_(request.output_shape()) {
    const vision::ImageFit fit = framing.Fit(source_.height, source_.width);
    corner_ = fit.rows.first * source_.row_elements() + fit.columns.first * source_.channels;
  }

  absl::Status Run(const KernelArgs& args) const override {
    const size_t bytes = output_.row_elements();
    ParallelRanges(args.pool, output_.images * output_.height, bytes, [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) {
        const size_t source_row = row / output_.height * source_.height + row % output_.height;
        std::memcpy(args.output<uint8_t>() + row * bytes,
                    args.input<uint8_t>(0) + corner_ + source_row * source_.row_elements(), bytes);
      }
    });
    return absl::OkStatus();
  }

 private:
  vision::ImageShape source_;
  vision::ImageShape output_;
  int64_t corner_ = 0;
};

}  // namespace

MaybeKernel CreateScalingKernel(const KernelRequest& request, const Microkernels& isa) {
  const auto* op = request.node.as<vision::Reframe>();
  if (op == nullptr) return nullptr;
  if (op->framing.kind == vision::Framing::Kind::kCrop) {
    return std::make_unique<CropKernel>(request, isa, op->framing);
  }
  if (HalveKernel::Covers(request, op->framing)) return std::make_unique<HalveKernel>(request, isa);
  return std::make_unique<ScaleKernel>(request, isa, op->framing);
}

}  // namespace sennit::cpu

#include <cmath>

#include "compute/cpu/vision/feature/kernels.h"
#include "compute/reference/vision/lucas_kanade.h"

namespace sennit::cpu::feature {
namespace {

using reference::FlowVector;

// Copies the pixels under a window to a patch of floats, so that sums need not mind the border.
class PatchWindow final : public reference::FlowWindow {
 public:
  static size_t ScratchBytes(int64_t size) { return kPlanes * PlaneFloats(size) * sizeof(float); }

  PatchWindow(const FeatureMicrokernels& loops, const KernelArgs& args, int64_t size,
              std::span<const vision::ImageShape> pyramid, float* scratch)
      : loops_(loops), args_(args), size_(size), pyramid_(pyramid), patch_(scratch) {
    const auto plane = [&](size_t index) { return scratch + (index * PlaneFloats(size)); };
    planes_ = {plane(1), plane(2), plane(3), plane(4), Pitch(size), size * Pitch(size)};
    std::fill(plane(0), plane(kPlanes), 0.0F);
    for (int64_t y = 0; y < size; ++y) std::fill_n(planes_.mask + (y * planes_.pitch), size, 1.0F);
  }

  void set_image(int64_t image) { image_ = image; }

  reference::FlowMoments Place(size_t level, FlowVector corner) override {
    level_ = level;
    const auto [pixel, phase] = Split(corner);
    LoadPatch(vision::OpticalFlow::PreviousInput(level), {pixel.x - 1, pixel.y - 1}, size_ + 3);
    loaded_.reset();
    loops_.scharr(patch_, planes_);
    ClearOutside(pixel);
    std::array<float, 3> moments{};
    loops_.place_window(patch_, phase, planes_, moments.data());
    return {moments[0], moments[1], moments[2]};
  }

  FlowVector Mismatch(FlowVector corner) override {
    const auto [pixel, phase] = Split(corner);
    if (loaded_ != pixel) LoadPatch(vision::OpticalFlow::NextInput(level_), pixel, size_ + 1);
    loaded_ = pixel;
    std::array<float, 2> sums{};
    loops_.mismatch(patch_, phase, planes_, sums.data());
    return {sums[0], sums[1]};
  }

 private:
  static constexpr size_t kPlanes = 5;

  struct Pixel {
    bool operator==(const Pixel&) const = default;

    int64_t x;
    int64_t y;
  };

  // Gradients need a pixel on each side, and interpolation one more.
  static constexpr size_t Pitch(int64_t size) { return DivideUp(size + 3, 8) * 8; }
  static size_t PlaneFloats(int64_t size) {
    return AlignUp(((size + 3) * Pitch(size)) + (2 * kFeatureSlack), kFeatureSlack);
  }

  static std::pair<Pixel, FlowPhase> Split(FlowVector corner) {
    const float x = std::floor(corner.x);
    const float y = std::floor(corner.y);
    return {{static_cast<int64_t>(x), static_cast<int64_t>(y)}, {corner.x - x, corner.y - y}};
  }

  void LoadPatch(size_t input, Pixel corner, int64_t rows) {
    const vision::ImageShape& shape = pyramid_[level_];
    const uint8_t* image = args_.input<uint8_t>(input) + (image_ * shape.image_elements());
    const auto pitch = static_cast<int64_t>(planes_.pitch);
    if (corner.x >= 0 && corner.y >= 0 && corner.x + pitch <= shape.width &&
        corner.y + rows <= shape.height) {
      return loops_.widen_patch(image + (corner.y * shape.width) + corner.x, shape.width, rows,
                                pitch, patch_);
    }
    std::array<int64_t, Pitch(vision::OpticalFlow::kMaxSize)> columns{};
    for (int64_t x = 0; x < pitch; ++x)
      columns[x] = vision::kFeatureBorder.Source(corner.x + x, shape.width);
    for (int64_t y = 0; y < rows; ++y) {
      const uint8_t* row =
          image + (vision::kFeatureBorder.Source(corner.y + y, shape.height) * shape.width);
      for (int64_t x = 0; x < pitch; ++x) patch_[(y * pitch) + x] = row[columns[x]];
    }
  }

  // Makes the gradients outside the image 0.
  void ClearOutside(Pixel corner) const {
    const vision::ImageShape& shape = pyramid_[level_];
    const int64_t extent = size_ + 1;
    const int64_t first = std::clamp<int64_t>(-corner.x, 0, extent);
    const int64_t end = std::clamp<int64_t>(shape.width - corner.x, 0, extent);
    for (int64_t y = 0; y < extent; ++y) {
      const bool inside = corner.y + y >= 0 && corner.y + y < shape.height;
      if (inside && end - first == extent) continue;
      for (float* row : {planes_.dx + (y * planes_.pitch), planes_.dy + (y * planes_.pitch)}) {
        std::fill_n(row, inside ? first : end, 0.0F);
        std::fill(row + end, row + extent, 0.0F);
      }
    }
  }

  const FeatureMicrokernels& loops_;
  const KernelArgs& args_;
  int64_t size_;
  std::span<const vision::ImageShape> pyramid_;
  float* patch_;
  FlowPlanes planes_{};
  int64_t image_ = 0;
  size_t level_ = 0;
  // Where the patch is from, if it is of the next image.
  std::optional<Pixel> loaded_;
};

class TrackPoints final : public IsaKernel {
 public:
  TrackPoints(const Microkernels& isa, const KernelRequest& request)
      : IsaKernel(isa, "lucas-kanade"),
        op_(*request.node.as<vision::OpticalFlow>()),
        pyramid_(op_.Pyramid(vision::ImageShape(request.shape(0)))),
        points_(request.shape(vision::OpticalFlow::kPoints)[1]) {
    traits_.thread_scratch_bytes = PatchWindow::ScratchBytes(op_.size);
  }

  absl::Status Run(const KernelArgs& args) const override {
    ParallelBands(args.pool, pyramid_[0].images * points_, 4, [&](Range points, int thread) {
      PatchWindow window(*isa_.vision->feature, args, op_.size, pyramid_,
                         args.thread_scratch<float>(thread));
      for (size_t i = points.begin; i < points.end; ++i) {
        window.set_image(static_cast<int64_t>(i) / points_);
        args.output<uint8_t>(1)[i] = static_cast<uint8_t>(reference::TrackPoint(
            op_, pyramid_, window, args.input<float>(vision::OpticalFlow::kPoints) + (2 * i),
            args.output<float>() + (2 * i)));
      }
    });
    return absl::OkStatus();
  }

 private:
  const vision::OpticalFlow& op_;
  std::vector<vision::ImageShape> pyramid_;
  int64_t points_;
};

}  // namespace

MaybeKernel CreateFlow(const KernelRequest& request, const Microkernels& isa) {
  return std::make_unique<TrackPoints>(isa, request);
}

}  // namespace sennit::cpu::feature

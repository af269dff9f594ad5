// Gradients, and the two halves of Canny.
#include <cstring>

#include "compute/cpu/vision/edge/microkernels.h"
#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/filter/row_filter.h"
#include "graph/ops/vision/edge.h"

namespace sennit::cpu {
namespace {

// Starts its thread scratch with that of its two filters.
class SlopeFiltersKernel : public IsaKernel {
 protected:
  SlopeFiltersKernel(const KernelRequest& request, const Microkernels& isa, std::string_view method,
                     const vision::GradientTaps& taps, vision::Border border, DataType type)
      : IsaKernel(isa, method),
        shape_(request.shape(0)),
        border_(border),
        along_x_(RowFilterSpec::Sum(*isa.vision->filter, taps.smooth, taps.slope, type)),
        along_y_(RowFilterSpec::Sum(*isa.vision->filter, taps.slope, taps.smooth, type)) {
    traits_.thread_scratch_bytes = filter_bytes();
  }

  size_t filter_bytes() const { return 2 * RowFilter::ScratchBytes(along_x_, shape_); }
  RowFilter AlongX(std::byte* scratch) const { return {along_x_, shape_, border_, scratch}; }
  RowFilter AlongY(std::byte* scratch) const {
    return {along_y_, shape_, border_, scratch + (filter_bytes() / 2)};
  }

  vision::ImageShape shape_;

 private:
  vision::Border border_;
  RowFilterSpec along_x_;
  RowFilterSpec along_y_;
};

class ImageGradientKernel final : public SlopeFiltersKernel {
 public:
  ImageGradientKernel(const KernelRequest& request, const Microkernels& isa,
                      const vision::Gradient& op)
      : SlopeFiltersKernel(request, isa, "gradient", op.taps, op.border, request.outputs[0].type),
        row_bytes_(shape_.row_elements() * ElementSize(request.outputs[0].type)) {}

  absl::Status Run(const KernelArgs& args) const override {
    ForEachBand(args, shape_, [&](int64_t image, Range rows, std::byte* scratch) {
      RowFilter along_x = AlongX(scratch);
      RowFilter along_y = AlongY(scratch);
      const uint8_t* input = args.input<uint8_t>(0) + (image * shape_.image_elements());
      for (auto y = static_cast<int64_t>(rows.begin); std::cmp_less(y, rows.end); ++y) {
        const size_t offset = ((image * shape_.height) + y) * row_bytes_;
        along_x.Run(input, y, args.output<std::byte>(vision::Gradient::kAlongX) + offset);
        along_y.Run(input, y, args.output<std::byte>(vision::Gradient::kAlongY) + offset);
      }
    });
    return absl::OkStatus();
  }

 private:
  size_t row_bytes_;
};

// After the filters' scratch come a row of each gradient, and a ring of three rows of slopes.
class GradeEdgesKernel final : public SlopeFiltersKernel {
 public:
  GradeEdgesKernel(const KernelRequest& request, const Microkernels& isa, const vision::Canny& op)
      : SlopeFiltersKernel(request, isa, "grade edges", op.taps, op.border, DataType::kInt16),
        op_(op),
        gradient_bytes_(AlignUp(shape_.row_elements() * sizeof(int16_t))),
        slope_bytes_(kAlignment + AlignUp((shape_.width + 1) * sizeof(int32_t))) {
    traits_.thread_scratch_bytes += (2 * gradient_bytes_) + (3 * slope_bytes_);
  }

  absl::Status Run(const KernelArgs& args) const override {
    ForEachBand(args, shape_, [&](int64_t image, Range rows, std::byte* scratch) {
      GradeBand(args.input<uint8_t>(0) + (image * shape_.image_elements()), rows, scratch,
                args.output<uint8_t>() + (image * shape_.height * shape_.width));
    });
    return absl::OkStatus();
  }

 private:
  void GradeBand(const uint8_t* input, Range rows, std::byte* scratch, uint8_t* grades) const {
    RowFilter along_x = AlongX(scratch);
    RowFilter along_y = AlongY(scratch);
    auto* dx = reinterpret_cast<int16_t*>(scratch + filter_bytes());
    int16_t* dy = dx + (gradient_bytes_ / sizeof(int16_t));
    std::byte* ring = scratch + filter_bytes() + (2 * gradient_bytes_);
    std::memset(ring, 0, 3 * slope_bytes_);
    const auto slopes = [&](int64_t y) {
      return reinterpret_cast<int32_t*>(ring + ((y + 1) % 3 * slope_bytes_) + kAlignment);
    };

    const size_t width = shape_.width;
    const auto top = static_cast<int64_t>(rows.begin);
    for (int64_t y = top - 1; std::cmp_less_equal(y, rows.end); ++y) {
      if (y >= 0 && y < shape_.height) {
        along_x.Run(input, y, dx);
        along_y.Run(input, y, dy);
        isa_.vision->edge->measure_slopes(
            {dx, dy, width, static_cast<size_t>(shape_.channels), op_.squared}, slopes(y));
      } else {
        std::fill_n(slopes(y), width, 0);
      }
      if (y <= top) continue;
      isa_.vision->edge->grade_slopes(
          {slopes(y - 2), slopes(y - 1), slopes(y), width, op_.low, op_.high},
          grades + ((y - 1) * width));
    }
  }

  const vision::Canny& op_;
  size_t gradient_bytes_;
  size_t slope_bytes_;
};

// Each image has a copy of its grades in a frame of `kNoEdge`, and a stack of places in that copy.
class TraceEdgesKernel final : public IsaKernel {
 public:
  TraceEdgesKernel(const KernelRequest& request, const Microkernels& isa)
      : IsaKernel(isa, "trace edges"),
        shape_(request.shape(0)),
        stride_(shape_.width + 2),
        map_bytes_(AlignUp(((shape_.height + 2) * stride_) + sizeof(uint32_t))),
        image_bytes_(map_bytes_ + AlignUp(shape_.image_elements() * sizeof(int32_t))) {
    traits_.scratch_bytes = shape_.images * image_bytes_;
    traits_.in_place_inputs = {0};
  }

  absl::Status Run(const KernelArgs& args) const override {
    const size_t pixels = shape_.image_elements();
    ParallelRanges(args.pool, shape_.images, pixels, [&](Range images) {
      std::byte* scratch = args.scratch + (images.begin * image_bytes_);
      for (size_t image = images.begin; image < images.end; ++image) {
        Trace(args.input<uint8_t>(0) + (image * pixels), reinterpret_cast<uint8_t*>(scratch),
              reinterpret_cast<int32_t*>(scratch + map_bytes_),
              args.output<uint8_t>() + (image * pixels));
      }
    });
    return absl::OkStatus();
  }

 private:
  void Trace(const uint8_t* grades, uint8_t* map, int32_t* stack, uint8_t* edges) const {
    const auto row = [&](int64_t y) { return map + ((y + 1) * stride_) + 1; };
    std::memset(map, vision::kNoEdge, map_bytes_);
    for (int64_t y = 0; y < shape_.height; ++y) {
      std::memcpy(row(y), grades + (y * shape_.width), shape_.width);
    }
    const uint8_t* const end = map + map_bytes_;
    const uint8_t* seed = map;
    while ((seed = static_cast<const uint8_t*>(
                std::memchr(seed, vision::kStrongEdge, end - seed))) != nullptr) {
      Follow(map, seed++ - map, stack);
    }
    for (int64_t y = 0; y < shape_.height; ++y) {
      isa_.vision->edge->draw_edges(row(y), shape_.width, edges + (y * shape_.width));
    }
  }

  // Only weak edges are stacked, once each.
  void Follow(uint8_t* map, int64_t place, int32_t* stack) const {
    for (int32_t* top = stack;; place = *--top) {
      for (const int64_t left : {place - stride_ - 1, place - 1, place + stride_ - 1}) {
        // No other grade is odd, so one test rules out three neighbours.
        uint32_t four = 0;
        std::memcpy(&four, map + left, sizeof(four));
        if ((four & 0x010101) == 0) continue;
        for (int64_t near = left; near < left + 3; ++near) {
          if (map[near] != vision::kWeakEdge) continue;
          map[near] = kTracedEdge;
          *top++ = static_cast<int32_t>(near);
        }
      }
      if (top == stack) return;
    }
  }

  vision::ImageShape shape_;
  int64_t stride_;
  size_t map_bytes_;
  size_t image_bytes_;
};

}  // namespace

MaybeKernel CreateEdgeKernel(const KernelRequest& request, const Microkernels& isa) {
  const Node& node = request.node;
  if (const auto* op = node.as<vision::Gradient>()) {
    return std::make_unique<ImageGradientKernel>(request, isa, *op);
  }
  if (node.op_type() == vision::kGradeEdges) {
    return std::make_unique<GradeEdgesKernel>(request, isa, *node.as<vision::Canny>());
  }
  if (node.op_type() == vision::kTraceEdges)
    return std::make_unique<TraceEdgesKernel>(request, isa);
  return nullptr;
}

}  // namespace sennit::cpu

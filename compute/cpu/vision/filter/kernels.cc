// Blurs, rank filters, convolutions and the pyramid, each as a `RowFilterSpec`.
#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/filter/row_filter.h"

namespace sennit::cpu {
namespace {

class FilterKernel : public IsaKernel {
 public:
  FilterKernel(const KernelRequest& request, const Microkernels& isa, std::string_view method,
               vision::Border border, const RowFilterSpec& spec)
      : IsaKernel(isa, method),
        spec_(spec),
        shape_(request.shape(0)),
        border_(border),
        output_row_bytes_(shape_.row_elements() * ElementSize(request.outputs[0].type)) {
    traits_.thread_scratch_bytes = RowFilter::ScratchBytes(spec, shape_);
  }

  absl::Status Run(const KernelArgs& args) const override { return RunSpec(spec_, args); }

 protected:
  absl::Status RunSpec(const RowFilterSpec& spec, const KernelArgs& args) const {
    ForEachBand(args, shape_, [&](int64_t image, Range rows, std::byte* scratch) {
      RowFilter filter(spec, shape_, border_, scratch);
      const uint8_t* input = args.input<uint8_t>(0) + (image * shape_.image_elements());
      std::byte* output = args.output<std::byte>() + (image * shape_.height * output_row_bytes_);
      for (size_t y = rows.begin; y < rows.end; ++y) {
        filter.Run(input, static_cast<int64_t>(y), output + (y * output_row_bytes_));
      }
    });
    return absl::OkStatus();
  }

  RowFilterSpec spec_;

 private:
  vision::ImageShape shape_;
  vision::Border border_;
  size_t output_row_bytes_;
};

// Taps that leave out nothing. They also stand in, by their number, for those that come with a run.
std::span<const float> UnitTaps(int64_t count) {
  static constexpr auto kOnes = [] {
    std::array<float, kMaxWindowArea> ones{};
    ones.fill(1);
    return ones;
  }();
  return std::span(kOnes).first(count);
}

class MaskedFilterKernel final : public FilterKernel {
 public:
  using FilterKernel::FilterKernel;

  absl::Status Run(const KernelArgs& args) const override {
    const std::span mask(args.input<uint8_t>(vision::RankFilter::kMask), spec_.window.size());
    std::array<float, kMaxWindowArea> window{};
    std::ranges::copy(mask, window.begin());
    if (std::ranges::max(mask) == 0) {
      const size_t width = mask.size() / spec_.window_height;
      window[(spec_.window_height / 2 * width) + (width / 2)] = 1;
    }
    RowFilterSpec spec = spec_;
    spec.window = std::span(window).first(mask.size());
    return RunSpec(spec, args);
  }
};

class ConvolveImageKernel final : public FilterKernel {
 public:
  using FilterKernel::FilterKernel;

  absl::Status Run(const KernelArgs& args) const override {
    RowFilterSpec spec = spec_;
    spec.window = {args.input<float>(args.inputs.size() - 1), spec.window.size()};
    if (args.inputs.size() > vision::Convolve::kHorizontal) {
      spec.column = {args.input<float>(vision::Convolve::kVertical), spec.column.size()};
    }
    return RunSpec(spec, args);
  }
};

class PyramidLevelsKernel final : public IsaKernel {
 public:
  PyramidLevelsKernel(const KernelRequest& request, const Microkernels& isa, vision::Border border)
      : IsaKernel(isa, "pyramid"),
        spec_(RowFilterSpec::Blur(*isa.vision->filter, vision::GaussianPyramid::kTaps)),
        border_(border) {
    shapes_.emplace_back(request.shape(0));
    for (const TensorInfo& level : request.outputs) shapes_.emplace_back(*level.shape());
    filter_bytes_ = RowFilter::ScratchBytes(spec_, shapes_[0]);
    traits_.thread_scratch_bytes = filter_bytes_ + shapes_[0].row_elements();
  }

  absl::Status Run(const KernelArgs& args) const override {
    const auto* larger = args.input<uint8_t>(0);
    for (size_t level = 0; level < args.outputs.size(); ++level) {
      Halve(args, shapes_[level], larger, shapes_[level + 1], args.output<uint8_t>(level));
      larger = args.output<uint8_t>(level);
    }
    return absl::OkStatus();
  }

 private:
  void Halve(const KernelArgs& args, const vision::ImageShape& from, const uint8_t* input,
             const vision::ImageShape& to, uint8_t* output) const {
    ForEachBand(args, to, [&](int64_t image, Range rows, std::byte* scratch) {
      RowFilter filter(spec_, from, border_, scratch);
      auto* blurred = reinterpret_cast<uint8_t*>(scratch + filter_bytes_);
      for (size_t y = rows.begin; y < rows.end; ++y) {
        filter.Run(input + (image * from.image_elements()), static_cast<int64_t>(2 * y), blurred);
        isa_.vision->filter->keep_even_pixels(
            blurred, to.width, to.channels,
            output + (image * to.image_elements()) + (y * to.row_elements()));
      }
    });
  }

  RowFilterSpec spec_;
  vision::Border border_;
  // The input's, then the outputs'.
  std::vector<vision::ImageShape> shapes_;
  size_t filter_bytes_;
};

MaybeKernel CreateRankFilter(const KernelRequest& request, const Microkernels& isa,
                             const vision::RankFilter& op) {
  using enum vision::RankFilter::Function;
  const FilterMicrokernels& kernels = *isa.vision->filter;
  CombineRows* const extreme = op.function == kMinimum ? kernels.minimum : kernels.maximum;
  const bool masked = request.has(vision::RankFilter::kMask);
  if (!masked && op.function != kMedian) {
    const RowFilterSpec spec = {extreme, extreme, 1, UnitTaps(op.size), UnitTaps(op.size)};
    return std::make_unique<FilterKernel>(request, isa, "separable extreme", op.border, spec);
  }
  const Shape window = masked ? request.shape(vision::RankFilter::kMask) : Shape{op.size, op.size};
  const RowFilterSpec spec = {.down = extreme,
                              .across = op.function == kMedian ? kernels.median : extreme,
                              .line_element_size = 1,
                              .column = UnitTaps(1),
                              .window = UnitTaps(ElementCount(window)),
                              .window_height = window[0]};
  if (masked) return std::make_unique<MaskedFilterKernel>(request, isa, "mask", op.border, spec);
  return std::make_unique<FilterKernel>(request, isa, "median", op.border, spec);
}

MaybeKernel CreateConvolveImage(const KernelRequest& request, const Microkernels& isa,
                                const vision::Convolve& op) {
  const bool separable = op.kind == vision::Convolve::Kind::kSeparable;
  const int64_t height = request.shape(vision::Convolve::kCoefficients)[0];
  RowFilterSpec spec = RowFilterSpec::FloatSum(
      *isa.vision->filter, UnitTaps(separable ? height : 1),
      UnitTaps(ElementCount(request.shape(request.inputs.size() - 1))), op.type);
  spec.window_height = separable ? 1 : height;
  return std::make_unique<ConvolveImageKernel>(request, isa, "convolve", op.border, spec);
}

}  // namespace

MaybeKernel CreateFilterKernel(const KernelRequest& request, const Microkernels& isa) {
  const Node& node = request.node;
  if (const auto* op = node.as<vision::Blur>()) {
    return std::make_unique<FilterKernel>(request, isa, "blur", op->border,
                                          RowFilterSpec::Blur(*isa.vision->filter, op->taps));
  }
  if (const auto* op = node.as<vision::GaussianPyramid>()) {
    return std::make_unique<PyramidLevelsKernel>(request, isa, op->border);
  }
  if (const auto* op = node.as<vision::RankFilter>()) return CreateRankFilter(request, isa, *op);
  if (const auto* op = node.as<vision::Convolve>()) return CreateConvolveImage(request, isa, *op);
  return nullptr;
}

}  // namespace sennit::cpu

// Resize.
#include "graph/ops/resize.h"

#include <algorithm>

#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/glue/remap.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {
namespace {

// Resamples one axis at a time. An outer axis blends long rows, which is cheap, so it goes where
// the tensor is largest: first if it shrinks and last if it grows.
class InterpolateKernel final : public IsaKernel {
 public:
  InterpolateKernel(const KernelRequest& request, const Microkernels& isa,
                    std::vector<ops::ResizeTaps> taps)
      : IsaKernel(isa, "interpolate") {
    Shape shape = request.shape(0);
    const Shape output = request.output_shape();
    const auto resample = [&](size_t axis) {
      if (std::exchange(taps[axis].identity, true)) return;
      if (!passes_.empty()) {
        passes_.back().scratch_offset = traits_.scratch_bytes;
        traits_.scratch_bytes += AlignUp(ElementCount(shape) * sizeof(float));
      }
      passes_.push_back({{shape, axis}, static_cast<size_t>(output[axis]), std::move(taps[axis])});
      shape[axis] = output[axis];
    };
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (output[axis] < shape[axis]) resample(axis);
    }
    for (size_t axis = shape.size(); axis-- > 0;) resample(axis);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const auto* input = args.input<float>(0);
    for (const Pass& pass : passes_) {
      auto* output = &pass == &passes_.back()
                         ? args.output<float>()
                         : reinterpret_cast<float*>(args.scratch + pass.scratch_offset);
      ParallelRanges(args.pool, pass.input.outer * pass.extent, pass.input.inner * pass.taps.width,
                     [&](Range rows) { Blend(pass, input, rows, output); });
      input = output;
    }
    return absl::OkStatus();
  }

 private:
  struct Pass {
    AroundAxis input;
    size_t extent;
    ops::ResizeTaps taps;
    size_t scratch_offset = 0;
  };

  void Blend(const Pass& pass, const float* input, Range rows, float* output) const {
    const size_t taps = pass.taps.width;
    const size_t columns = pass.input.inner;
    while (rows.size() > 0) {
      const size_t first = rows.begin % pass.extent;
      const size_t count = std::min(pass.extent - first, rows.size());
      isa_.glue->blend({.input = input + (rows.begin / pass.extent * pass.input.extent * columns),
                        .indices = &pass.taps.indices[first * taps],
                        .weights = &pass.taps.weights[first * taps],
                        .taps = taps,
                        .rows = count,
                        .columns = columns,
                        .output = output + (rows.begin * columns)});
      rows.begin += count;
    }
  }

  std::vector<Pass> passes_;
};

}  // namespace

// A crop's taps depend on the region, which is known only at run time.
MaybeKernel CreateResize(const KernelRequest& request, const Microkernels& isa) {
  using ops::Resize;
  const auto& op = *request.node.as<Resize>();
  if (op.coordinates == Resize::Coordinates::kCropAndResize) return nullptr;
  const auto operand = [&](size_t input) {
    return request.has(input) ? request.inputs[input]->constant : Tensor();
  };
  std::vector<ops::ResizeTaps> taps =
      op.Taps(request.shape(0), Tensor(), operand(Resize::kScales), operand(Resize::kSizes));
  if (op.mode == Resize::Mode::kNearest || std::ranges::all_of(taps, &ops::ResizeTaps::identity)) {
    std::vector<Ints> sources;
    sources.reserve(taps.size());
    for (ops::ResizeTaps& axis : taps) {
      sources.push_back(axis.identity ? Ints() : std::move(axis.indices));
    }
    return CreateRemap(request, isa, std::move(sources));
  }
  if (request.type(0) != DataType::kFloat32) return nullptr;
  return std::make_unique<InterpolateKernel>(request, isa, std::move(taps));
}

}  // namespace sennit::cpu

#include "graph/ops/vision/filter.h"

#include "compute/opencl/vision/families.h"
#include "compute/opencl/vision/separable.h"

namespace sennit::opencl {
namespace {

ProgramSpec FilterProgram() { return {"vision/border.cl", "vision/filter.cl"}; }

// `Source` in filter.cl.
Argument FilterSource(const vision::ImageShape& shape, vision::Border border) {
  return Argument::Bits(std::array<cl_int, 5>{
      static_cast<cl_int>(shape.height), static_cast<cl_int>(shape.width),
      static_cast<cl_int>(shape.channels), static_cast<cl_int>(border.mode), border.value});
}

// Into every output, each from the one before.
void BuildBlurs(KernelBuilder& builder, const KernelRequest& request, std::span<const float> taps,
                vision::Border border, int64_t step) {
  const DeviceTaps uploaded = DeviceTaps::Upload(builder, taps);
  const SeparableFilter filter{uploaded, uploaded, border, vision::BlurDivisor(taps), step};
  vision::ImageShape shape(request.shape(0));
  const Scratch sums = SeparableFilter::AddScratch(builder, shape);
  Argument input = Input{0};
  for (size_t level = 0; level < request.outputs.size(); ++level) {
    filter.Launch(builder, input, shape, sums, Output{level}, DataType::kUint8);
    input = Output{level};
    shape = vision::ImageShape(request.output_shape(level));
  }
}

void BuildRankFilter(KernelBuilder& builder, const KernelRequest& request,
                     const vision::RankFilter& op) {
  using vision::RankFilter;
  const int64_t count = ElementCount(request.shape(0));
  const bool masked = request.has(RankFilter::kMask);
  const auto launch = [&](const Argument& input, const Argument& output, const Shape& window) {
    builder.LaunchEach(
        FilterProgram(), "rank_window", count,
        {input, masked ? Argument(Input{RankFilter::kMask}) : Argument(SharedBuffer()), output,
         count, FilterSource(vision::ImageShape(request.shape(0)), op.border), window[0], window[1],
         masked, static_cast<int>(op.function)});
  };
  if (masked) return launch(Input{0}, Output{}, request.shape(RankFilter::kMask));
  if (op.function == RankFilter::Function::kMedian) {
    return launch(Input{0}, Output{}, {op.size, op.size});
  }
  const Scratch columns = builder.AddScratch(count);
  launch(Input{0}, columns, {op.size, 1});
  launch(columns, Output{}, {1, op.size});
}

void BuildConvolveImage(KernelBuilder& builder, const KernelRequest& request,
                        const vision::Convolve& op) {
  using vision::Convolve;
  const vision::ImageShape shape(request.shape(0));
  if (op.kind == Convolve::Kind::kSeparable) {
    const auto taps = [&](size_t input) {
      return DeviceTaps{Input{input}, request.shape(input)[0]};
    };
    const SeparableFilter filter{taps(Convolve::kVertical), taps(Convolve::kHorizontal), op.border};
    return filter.Launch(builder, Input{0}, shape, SeparableFilter::AddScratch(builder, shape),
                         Output{}, op.type);
  }
  const int64_t count = ElementCount(request.shape(0));
  const Shape window = request.shape(Convolve::kCoefficients);
  builder.LaunchEach(FilterProgram(), "sum_window", count,
                     {Input{0}, Input{Convolve::kCoefficients}, Output{}, count,
                      FilterSource(shape, op.border), window[0], window[1], ElementSize(op.type)});
}

bool SupportsFilter(const Graph& /*graph*/, const Node& node) {
  return node.as<vision::Blur>() != nullptr || node.as<vision::GaussianPyramid>() != nullptr ||
         node.as<vision::RankFilter>() != nullptr || node.as<vision::Convolve>() != nullptr;
}

void BuildFilter(KernelBuilder& builder, const KernelRequest& request) {
  const Node& node = request.node;
  if (const auto* op = node.as<vision::Blur>()) {
    return BuildBlurs(builder, request, op->taps, op->border, 1);
  }
  if (const auto* op = node.as<vision::GaussianPyramid>()) {
    return BuildBlurs(builder, request, vision::GaussianPyramid::kTaps, op->border, 2);
  }
  if (const auto* op = node.as<vision::RankFilter>()) return BuildRankFilter(builder, request, *op);
  BuildConvolveImage(builder, request, *node.as<vision::Convolve>());
}

void ProposeFilter(const KernelRequest& request, const DeviceInfo& /*device*/,
                   Candidates& candidates) {
  if (!SupportsFilter(request.graph, request.node)) return;
  candidates.push_back({"filter", [&](KernelBuilder& builder) { BuildFilter(builder, request); }});
}

// Of what `sum_down` writes.
int64_t ColumnSumCount(const vision::ImageShape& shape, int64_t step) {
  return shape.images * DivideUp(shape.height, step) * (shape.width + 1) * shape.channels;
}

}  // namespace

Scratch SeparableFilter::AddScratch(KernelBuilder& builder, const vision::ImageShape& shape) {
  const int64_t count = ColumnSumCount(shape, 1);
  if (count > INT32_MAX) builder.Fail(Unsupported("the images are too large for a device"));
  return builder.AddScratch(count * sizeof(float));
}

void SeparableFilter::Launch(KernelBuilder& builder, const Argument& input,
                             const vision::ImageShape& shape, Scratch sums, const Argument& output,
                             DataType type) const {
  const Argument source = FilterSource(shape, border);
  const int64_t sum_count = ColumnSumCount(shape, step);
  builder.LaunchEach(FilterProgram(), "sum_down", sum_count,
                     {input, vertical.values, sums, sum_count, source, vertical.count, step});
  const int64_t count = sum_count / (shape.width + 1) * DivideUp(shape.width, step);
  builder.LaunchEach(FilterProgram(), "sum_across", count,
                     {sums, horizontal.values, output, count, source, horizontal.count, step,
                      ElementSize(type), divisor});
}

const Family kFilterFamily = {SupportsFilter, ProposeFilter};

}  // namespace sennit::opencl

#include "graph/ops/resize.h"

#include <algorithm>

#include "compute/opencl/movement/movers.h"

namespace sennit::opencl {
namespace {

using AxisTaps = std::vector<ops::ResizeTaps>;

// As in resize.cl.
struct DeviceTap {
  cl_int offset;
  float weight;
};

struct ResizeOperand {
  Operand memory;
  DataType type;
  Shape shape;
};

// Returns how many taps an output position has.
int64_t AppendTaps(const ops::ResizeTaps& axis, int64_t extent, int64_t stride,
                   std::vector<DeviceTap>& taps) {
  const int64_t width = axis.identity ? 1 : axis.width;
  for (int64_t i = 0; i < extent * width; ++i) {
    taps.push_back({static_cast<cl_int>((axis.identity ? i : axis.indices[i]) * stride),
                    axis.identity ? 1 : axis.weights[i]});
  }
  return width;
}

// Resamples `axis` and the one before it.
void LaunchInterpolation(KernelBuilder& builder, const AxisTaps& axes, size_t axis,
                         const ResizeOperand& from, const ResizeOperand& to) {
  const int64_t inner = ElementCount(std::span(from.shape).subspan(axis + 1));
  const int64_t row_stride = from.shape[axis] * inner;
  std::vector<DeviceTap> taps;
  const int64_t height = AppendTaps(axes[axis - 1], to.shape[axis - 1], row_stride, taps);
  const int64_t width = AppendTaps(axes[axis], to.shape[axis], inner, taps);

  Walk walk(1);
  walk.AppendApart(
      {ElementCount(std::span(from.shape).first(axis - 1)), {from.shape[axis - 1] * row_stride}});
  walk.AppendApart({to.shape[axis - 1], {0}});
  walk.AppendApart({to.shape[axis], {0}});
  walk.AppendApart({inner, {1}});
  const bool has_vectors = from.type != DataType::kBfloat16 && to.type != DataType::kBfloat16;
  const int64_t lanes = has_vectors && walk.TryStepping(4) ? 4 : 1;

  ProgramSpec program = walk.Program("movement/resize.cl");
  program.Define("INPUT", from.type).Define("OUTPUT", to.type).Define("LANES", lanes);
  // Bilinear is by far the most common, and so worth a program whose loops unroll.
  if (height == 2 && width == 2) program.Define("TAPS", 2);
  builder.LaunchEach(program, "interpolate", walk.count(),
                     {to.memory, walk.count(), walk.Extents(), from.memory, walk.Strides(0),
                      builder.Upload(std::as_bytes(std::span(taps))), height, width});
}

// Takes the axes in pairs, an image's in one launch. Pairs that shrink go first, so that no step
// is larger than both the input and the output.
void LaunchInterpolations(KernelBuilder& builder, const KernelRequest& request, AxisTaps axes) {
  ResizeOperand from{Input{0}, request.type(0), request.shape(0)};
  ResizeOperand output{Output{}, request.outputs[0].type, request.output_shape()};
  // So that every axis has one before it.
  axes.insert(axes.begin(), {.identity = true});
  from.shape.insert(from.shape.begin(), 1);
  output.shape.insert(output.shape.begin(), 1);

  std::vector<size_t> pairs;
  for (size_t end = axes.size(); end > 1; --end) {
    if (axes[end - 1].identity) continue;
    const size_t axis = --end;
    const bool shrinks =
        output.shape[axis - 1] * output.shape[axis] < from.shape[axis - 1] * from.shape[axis];
    pairs.insert(shrinks ? pairs.begin() : pairs.end(), axis);
  }
  for (const size_t axis : pairs) {
    ResizeOperand to = output;
    if (axis != pairs.back()) {
      Shape shape = from.shape;
      std::copy_n(&output.shape[axis - 1], 2, &shape[axis - 1]);
      to = {builder.AddScratch(ElementCount(shape) * sizeof(float)), DataType::kFloat32, shape};
    }
    LaunchInterpolation(builder, axes, axis, from, to);
    from = to;
  }
}

}  // namespace

void ProposeResize(const KernelRequest& request, const DeviceInfo& /*device*/,
                   Candidates& candidates) {
  using ops::Resize;
  const auto& op = *request.node.as<Resize>();
  const auto operand = [&](size_t input) {
    return request.has(input) ? request.inputs[input]->constant : Tensor();
  };
  AxisTaps axes =
      op.Taps(request.shape(0), Tensor(), operand(Resize::kScales), operand(Resize::kSizes));
  if (op.mode == Resize::Mode::kNearest || std::ranges::all_of(axes, &ops::ResizeTaps::identity)) {
    std::vector<Ints> sources;
    for (ops::ResizeTaps& axis : axes) {
      sources.push_back(axis.identity ? Ints() : std::move(axis.indices));
    }
    return candidates.push_back(Remap(request, std::move(sources)));
  }
  candidates.push_back({"interpolate", [&request, axes = std::move(axes)](KernelBuilder& builder) {
                          LaunchInterpolations(builder, request, axes);
                        }});
}

}  // namespace sennit::opencl

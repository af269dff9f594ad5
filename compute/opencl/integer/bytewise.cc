// QuantisedAdd, and MaxPool of bytes.
#include "compute/lowering/channels_last.h"
#include "compute/opencl/integer/kernels.h"
#include "graph/ops/pooling.h"
#include "graph/ops/quantised_arithmetic.h"

namespace sennit::opencl::integer {
namespace {

using AxisList = std::array<cl_int, kMostAxes>;

// As in bytewise.cl.
struct Broadcast {
  cl_int rank = 0;
  AxisList extents{};
  AxisList a_strides{};
  AxisList b_strides{};
};

// From the last axis, and 0 where there is one element.
AxisList StridesOf(const Shape& shape) {
  AxisList strides{};
  int64_t stride = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t extent = shape[shape.size() - 1 - axis];
    if (extent > 1) strides[axis] = static_cast<cl_int>(stride);
    stride *= extent;
  }
  return strides;
}

Broadcast BroadcastOf(const Shape& a, const Shape& b, const Shape& output) {
  if (ElementCount(a) == ElementCount(output) && ElementCount(b) == ElementCount(output)) return {};
  Broadcast broadcast{static_cast<cl_int>(output.size()), {}, StridesOf(a), StridesOf(b)};
  std::copy(output.rbegin(), output.rend(), broadcast.extents.begin());
  return broadcast;
}

}  // namespace

Candidate Addition(const KernelRequest& request, const DeviceInfo& device) {
  const auto build = [&request, &device](KernelBuilder& builder) {
    using enum ops::QuantisedAdd::Input;
    const Shape output = request.output_shape();
    const int64_t count = ElementCount(output);
    builder.LaunchEach(
        ByteProgram("integer/bytewise.cl", device), "add", DivideUp(count, 4),
        {Input{kA}, Input{kAScale}, Input{kAZeroPoint}, Input{kB}, Input{kBScale},
         Input{kBZeroPoint}, Input{kOutputScale}, Input{kOutputZeroPoint}, Output{}, count,
         Argument::Bits(BroadcastOf(request.shape(kA), request.shape(kB), output)),
         FlipOf(request.type(kA)),
         RangeArgument(request.node.as<ops::QuantisedAdd>()->bounds.For(request.type(kA)))});
  };
  return {"int8 add", build};
}

Candidate MaxPool(const KernelRequest& request, const DeviceInfo& device) {
  const auto build = [&request, &device](KernelBuilder& builder) {
    const Shape input = request.shape(0);
    const ops::WindowGeometry window = ChannelsLast::Unwrap<ops::Pool>(request.node)
                                           .Geometry(Permute(input, ToChannelsFirst(input.size())));
    const Axis y(window.size() == 2 ? window[0] : ops::WindowAxis{});
    const int64_t channels = input.back();
    const int64_t pixels = ElementCount(request.output_shape()) / channels;
    builder.LaunchEach(ByteProgram("integer/bytewise.cl", device), "max_pool",
                       pixels * DivideUp(channels, 4),
                       {Input{0}, Output{}, pixels, channels, Argument::Bits(y),
                        Argument::Bits(Axis(window.back())), FlipOf(request.type(0))});
  };
  return {"int8 pool", build};
}

}  // namespace sennit::opencl::integer

// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include <algorithm>
#include <bit>

#include "compute/opencl/integer/kernels.h"
#include "graph/ops/axes.h"

namespace sennit::opencl::integer {
namespace {

// As in quantise.cl.
struct Spread {
  cl_int length = 1;
  cl_int inner = 1;
  cl_int block = 0;
};

Spread SpreadOf(const KernelRequest& request) {
  const auto& op = *request.node.as<ops::LinearQuantisation>();
  if (ElementCount(request.shape(ops::LinearQuantisation::kScale)) == 1) return {};
  const Shape shape = request.shape(0);
  const size_t axis = ops::AxisIndex(op.axis, shape.size());
  const int64_t inner = ElementCount(Shape(shape.begin() + axis + 1, shape.end()));
  return {static_cast<cl_int>(shape[axis]), static_cast<cl_int>(inner),
          static_cast<cl_int>(std::min(op.block_size, shape[axis]))};
}

// OpenCL's own name, from which those of vectors are made.
std::string ScalarName(DataType type) {
  const size_t size = ElementSize(type);
  const std::string name = size == 1 ? "char" : size == 2 ? "short" : "int";
  return (kSignedTypes.contains(type) ? "" : "u") + name;
}

}  // namespace

Candidate LinearQuantisation(const KernelRequest& request, const DeviceInfo& device) {
  const bool quantises = request.node.as<ops::Quantize>() != nullptr;
  const char* name = quantises ? "quantise" : "dequantise";
  const auto build = [&request, &device, quantises, name](KernelBuilder& builder) {
    const DataType input = request.type(0);
    const DataType output = request.outputs[0].type;
    ProgramSpec program = ByteProgram("integer/quantise.cl", device);
    program.Define("T", quantises ? input : output);
    program.Define("S", request.type(ops::LinearQuantisation::kScale));
    program.Define("Q", ScalarName(quantises ? output : input));
    const int64_t count = ElementCount(request.output_shape());
    std::vector<Argument> arguments = {Input{0}, Input{1}, Input{2},
                                       Output{}, count,    Argument::Bits(SpreadOf(request))};
    if (quantises) arguments.push_back(RangeArgument(ops::IntegerRange::Of(output)));
    builder.LaunchEach(program, name, DivideUp(count, 4), std::move(arguments));
  };
  return {name, build};
}

Candidate DynamicQuantisation(const KernelRequest& request, const DeviceInfo& device) {
  const auto build = [&request, &device](KernelBuilder& builder) {
    constexpr size_t kMostItems = 256;
    constexpr int64_t kGroupsPerUnit = 8;
    const size_t items = std::bit_floor(std::min(kMostItems, device.largest_group));
    const int64_t count = ElementCount(request.shape(0));
    const size_t groups =
        std::clamp<int64_t>(DivideUp(count, 4 * items), 1, kGroupsPerUnit * device.compute_units);
    const Scratch ranges = builder.AddScratch(groups * 2 * sizeof(float));
    ProgramSpec program = ByteProgram("integer/dynamic.cl", device);
    program.Define("ITEMS", static_cast<int64_t>(items));
    builder.Launch(program, "find_ranges", {groups}, {items}, {Input{0}, count, ranges});
    builder.Launch(program, "quantise_to_range", {groups}, {items},
                   {Input{0}, count, ranges, Output{0}, Output{1}, Output{2}});
  };
  return {"dynamic quantise", build};
}

}  // namespace sennit::opencl::integer

// The parts of the integer family, and the host's side of bytes.cl.
#pragma once

#include "compute/opencl/kernel_builder.h"
#include "graph/ops/quantisation.h"
#include "graph/ops/window.h"

namespace sennit::opencl::integer {

// The highest rank of a QuantisedAdd.
inline constexpr size_t kMostAxes = 6;

void ProposeProduct(const KernelRequest& request, const DeviceInfo& device, Candidates& candidates);
Candidate LinearQuantisation(const KernelRequest& request, const DeviceInfo& device);
Candidate DynamicQuantisation(const KernelRequest& request, const DeviceInfo& device);
Candidate Addition(const KernelRequest& request, const DeviceInfo& device);
Candidate MaxPool(const KernelRequest& request, const DeviceInfo& device);

// bytes.cl, and then `file`.
inline ProgramSpec ByteProgram(std::string_view file, const DeviceInfo& device) {
  constexpr int kFirstWithDotProducts = 61;
  ProgramSpec program({"integer/bytes.cl", file});
  program.Define("PTX", int64_t{device.nvidia_capability >= kFirstWithDotProducts ? 1 : 0});
  return program;
}

inline cl_uint FlipOf(DataType type) { return type == DataType::kUint8 ? 0x80808080 : 0; }

inline Argument RangeArgument(ops::IntegerRange range) {
  return Argument::Bits(
      std::array{static_cast<cl_int>(range.low), static_cast<cl_int>(range.high)});
}

struct Axis {
  explicit Axis(const ops::WindowAxis& axis)
      : input(axis.input),
        output(axis.output),
        kernel_size(axis.kernel),
        stride(axis.stride),
        dilation(axis.dilation),
        pad(axis.pad_begin) {}

  cl_int input, output, kernel_size, stride, dilation, pad;
};

}  // namespace sennit::opencl::integer

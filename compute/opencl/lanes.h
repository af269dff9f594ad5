// For kernels from one float tensor to another that take four elements at a time where they can.
#pragma once

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl {

// Whether lowering makes the value a tensor of `f32` or `f16`.
inline bool LowersToFloat(const Graph& graph, ValueId value) {
  const DataType type = graph.info(value).type;
  return kFloatTypes.contains(type) && type != DataType::kFloat64;
}

// The width at which runs of `elements` can be read.
constexpr int64_t LaneWidth(int64_t elements) { return elements % 4 == 0 ? 4 : 1; }

// lanes.cl and then `files`, with WIDTH, and the types X of the input and Y of the output.
inline ProgramSpec LaneProgram(std::initializer_list<std::string_view> files, int64_t width,
                               DataType input, DataType output) {
  ProgramSpec program({"lanes.cl"});
  program.files.insert(program.files.end(), files);
  program.Define("WIDTH", width).Define("X", input).Define("Y", output);
  return program;
}

}  // namespace sennit::opencl

// Operands of any element type for a trial.
#pragma once

#include "compute/executor/executable.h"
#include "tests/compute/opencl/harness.h"

namespace sennit::opencl::typed {

inline ValueId List(Trial& t, const Ints& values) {
  return t.writer.Constant(Tensor::Vector(values));
}

inline ValueId Cast(Trial& t, ValueId x, DataType type) {
  return t.writer.Add("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

inline Tensor Converted(const Tensor& from, DataType type) {
  Tensor tensor = Tensor::Allocate(type, from.shape()).value();
  ConvertElements(from, tensor);
  return tensor;
}

inline ValueId RandomInput(Trial& t, DataType type, const Shape& shape, float scale = 100) {
  return t.Input(Converted(t.Random(shape, scale), type));
}

// One axis is long, and the last is often a multiple of the widest access.
inline Shape RaggedShape(Trial& t, int64_t rank) {
  Shape shape;
  while (std::ssize(shape) < rank) shape.push_back(t.Between(1, 4));
  if (t.Chance(2)) shape.back() *= 8;
  shape[t.Between(0, rank - 1)] = t.Between(1, 40);
  return shape;
}

// Runs a graph whose inputs are `inputs` on the device.
inline absl::Status RunOnDevice(Trial& t, ValueId output, const std::vector<Tensor>& inputs) {
  t.writer.Output("y", output);
  SENNIT_RETURN_IF_ERROR(t.writer.status());
  SENNIT_ASSIGN_OR_RETURN(const auto backend, OpenClBackend::Create(TestDevice(), {}));
  SENNIT_ASSIGN_OR_RETURN(const auto executable, Executable::Create(t.graph, backend));
  return executable->Run(inputs).status();
}

}  // namespace sennit::opencl::typed

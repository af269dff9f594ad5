// A product's operands in the layouts that its kernels read.
#pragma once

#include "compute/opencl/kernel_builder.h"
#include "compute/opencl/product/problem.h"

namespace sennit::opencl {

// By default, none.
struct DeviceFloats {
  Argument memory = SharedBuffer();
  DataType type = DataType::kFloat32;
};

// y = activation(scale * sum + bias + residual); see tail.cl.
struct ProductTail {
  // Adds the definitions and the arguments that tail.cl takes.
  void AppendTo(ProgramSpec& program, std::vector<Argument>& arguments) const;

  DeviceFloats y;
  DeviceFloats bias = {};
  DeviceFloats residual = {};
  float scale = 1;
  ops::Activation activation = {};
};

// The rows of B are padded to whole quads.
constexpr int64_t PaddedColumns(int64_t columns) { return DivideUp(columns, 4) * 4; }

// Whether kernels can index that many elements. Otherwise the build fails.
bool CheckIndexable(KernelBuilder& builder, int64_t count);
DeviceFloats AddScratchFloats(KernelBuilder& builder, int64_t count,
                              DataType type = DataType::kFloat32);

// Each of these first launches a copy if its operand is neither constant nor laid out as needed.
DeviceFloats PrepareA(KernelBuilder& builder, const KernelRequest& request,
                      const ProductProblem& problem);
// As [matrix][tap][channel][padded columns], whatever the tile, so all shapes share one copy.
DeviceFloats PrepareB(KernelBuilder& builder, const KernelRequest& request,
                      const ProductProblem& problem);
ProductTail PrepareTail(KernelBuilder& builder, const KernelRequest& request,
                        const ProductProblem& problem);

}  // namespace sennit::opencl

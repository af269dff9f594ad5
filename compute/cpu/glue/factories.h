// Kernels for the operators between the heavy ones. Those that only move elements take every type.
#pragma once

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

KernelFactory CreateTranspose;
KernelFactory CreateBlockShuffle;
KernelFactory CreateSlice;
KernelFactory CreateExpand;
KernelFactory CreateTile;
KernelFactory CreateFill;
KernelFactory CreateConcat;
KernelFactory CreateSplit;
KernelFactory CreateGather;
KernelFactory CreatePad;
KernelFactory CreateResize;
KernelFactory CreateReduce;
KernelFactory CreateArgExtreme;
// For an element-wise node, or a chain of them.
KernelFactory CreateChain;

// The elements of an input that decides a shape; none if it is omitted.
inline Ints ShapeOperand(const KernelRequest& request, size_t input) {
  return request.has(input) ? ToVector<int64_t>(request.inputs[input]->constant) : Ints();
}

// A tensor as [outer, extent, inner] around one axis.
struct AroundAxis {
  AroundAxis(std::span<const int64_t> shape, size_t axis)
      : outer(ElementCount(shape.first(axis))),
        extent(shape[axis]),
        inner(ElementCount(shape.subspan(axis + 1))) {}

  size_t outer;
  size_t extent;
  size_t inner;
};

}  // namespace sennit::cpu

// The operators that move elements. Most kernels see only units of 1 to 16 bytes, so that few
// programs serve all types.
#pragma once

#include "compute/opencl/kernel_builder.h"
#include "compute/opencl/movement/walk.h"

namespace sennit::opencl {

// Each appends the candidates for its operator.
using Mover = void(const KernelRequest& request, const DeviceInfo& device, Candidates& candidates);

// strided.cc
Mover ProposeTranspose, ProposeBlockShuffle, ProposeSlice, ProposeExpand, ProposeTile, ProposeFill,
    ProposeRange;
// pieces.cc
Mover ProposeConcat, ProposeSplit;
// indexed.cc
Mover ProposeGather, ProposeGatherElements, ProposeGatherNd, ProposeScatterElements,
    ProposeScatterNd;
// remap.cc
Mover ProposePad, ProposeTrilu;
// resize.cc
Mover ProposeResize;
// scan.cc
Mover ProposeCumulative;

// Launches a kernel whose body is WRITE_EACH. Its arguments are output 0, the count, the walk and
// then `arguments`.
void LaunchWriteEach(KernelBuilder& builder, std::string_view file, std::string_view function,
                     const Walk& walk, size_t unit_size, std::vector<Argument> arguments);

// Fills output 0 from `source`, which is operand 0 of `walk` from its element `first`.
void LaunchStridedCopy(KernelBuilder& builder, Walk walk, size_t element_size, Argument source,
                       int64_t first = 0);

// Output position i along an axis reads position `sources[axis][i]` of input 0. An empty table
// keeps the axis as it is. At a position of -1 the element is Pad's constant.
Candidate Remap(const KernelRequest& request, std::vector<Ints> sources);

// The elements of an integer input that decides a shape; none if it is omitted.
inline Ints DecidingInts(const KernelRequest& request, size_t input) {
  return request.has(input) ? ToVector<int64_t>(request.inputs[input]->constant) : Ints();
}

}  // namespace sennit::opencl

#include "compute/cpu/glue/factories.h"

#include "graph/ops/arrangement.h"
#include "graph/ops/generator.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/ops/resize.h"

namespace sennit::cpu {

MaybeKernel CreateGlue(const KernelRequest& request, const Microkernels& isa) {
  const Node& node = request.node;
  if (node.as<ops::Transpose>() != nullptr) return CreateTranspose(request, isa);
  if (node.as<ops::Concat>() != nullptr) return CreateConcat(request, isa);
  if (node.as<ops::Split>() != nullptr) return CreateSplit(request, isa);
  if (node.as<ops::Slice>() != nullptr) return CreateSlice(request, isa);
  if (node.as<ops::Gather>() != nullptr) return CreateGather(request, isa);
  if (node.as<ops::Expand>() != nullptr) return CreateExpand(request, isa);
  if (node.as<ops::Tile>() != nullptr) return CreateTile(request, isa);
  if (node.as<ops::ConstantOfShape>() != nullptr) return CreateFill(request, isa);
  if (node.as<ops::BlockShuffle>() != nullptr) return CreateBlockShuffle(request, isa);
  if (node.as<ops::Pad>() != nullptr) return CreatePad(request, isa);
  if (node.as<ops::Resize>() != nullptr) return CreateResize(request, isa);
  if (node.as<ops::Reduce>() != nullptr) return CreateReduce(request, isa);
  if (node.as<ops::ArgExtreme>() != nullptr) return CreateArgExtreme(request, isa);
  return CreateChain(request, isa);
}

}  // namespace sennit::cpu

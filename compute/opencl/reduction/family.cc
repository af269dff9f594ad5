#include <algorithm>

#include "compute/opencl/families.h"
#include "compute/opencl/lanes.h"
#include "compute/opencl/reduction/kernels.h"
#include "compute/opencl/reduction/lines.h"
#include "graph/ops/normalisation.h"
#include "graph/ops/standardisation.h"

namespace sennit::opencl {
namespace {

// Integers are reduced as signed 64-bit ones, and so only to whole results.
bool ReducesAsInteger(ops::Reduce::Function function, DataType type) {
  using enum ops::Reduce::Function;
  return !kFloatTypes.contains(type) && type != DataType::kUint64 && function != kL2 &&
         function != kLogSum && function != kLogSumExp;
}

bool SupportsReduction(const Graph& graph, const Node& node) {
  if (node.input(0) == kNoValue) return false;
  const DataType type = graph.info(node.inputs[0]).type;
  const bool is_float = LowersToFloat(graph, node.inputs[0]);
  if (const auto* op = node.as<ops::Reduce>()) {
    return is_float || ReducesAsInteger(op->function, type);
  }
  if (node.as<ops::ArgExtreme>() != nullptr) {
    return ElementSize(type) <= sizeof(int32_t) && type != DataType::kUint32;
  }
  if (node.as<ops::Lrn>() != nullptr) return is_float;
  if (node.as<ops::MeanVarianceNormalization>() != nullptr) return is_float;
  return reduction::SupportsNormalisation(graph, node);
}

void BuildLrn(KernelBuilder& builder, const KernelRequest& request) {
  const ops::Lrn& op = *request.node.as<ops::Lrn>();
  const auto shape = reduction::LineShape::Around(request.shape(0), 1, 2);
  const int64_t count = ElementCount(request.shape(0));
  const int64_t width = LaneWidth(shape.inner);
  builder.LaunchEach(
      LaneProgram({"reduction/lrn.cl"}, width, request.type(0), request.outputs[0].type), "lrn",
      count / width,
      {Input{0}, Output{}, count, shape.extent, shape.inner, std::min<int64_t>(op.size, INT32_MAX),
       op.alpha / static_cast<float>(op.size), op.beta, op.bias});
}

void ProposeReduction(const KernelRequest& request, const DeviceInfo& device,
                      Candidates& candidates) {
  const Node& node = request.node;
  if (const auto* op = node.as<ops::Reduce>()) {
    const Ints axes = request.has(1) ? ToVector<int64_t>(request.inputs[1]->constant) : Ints();
    reduction::ProposeReduce(request, op->function, op->ReducedAxes(request.shape(0).size(), axes),
                             device, candidates);
  } else if (node.as<ops::ArgExtreme>() != nullptr) {
    reduction::ProposeArgExtreme(request, device, candidates);
  } else if (node.as<ops::Lrn>() != nullptr) {
    candidates.push_back({"lrn", [&](KernelBuilder& builder) { BuildLrn(builder, request); }});
  } else {
    reduction::ProposeNormalisation(request, device, candidates);
  }
}

}  // namespace

const Family kReductionFamily = {SupportsReduction, ProposeReduction};

}  // namespace sennit::opencl

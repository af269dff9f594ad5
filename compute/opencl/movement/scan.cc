// CumSum and CumProd, as models use them on masks and positions: many short lanes.
#include "compute/opencl/movement/movers.h"
#include "graph/ops/accumulation.h"
#include "graph/ops/axes.h"

namespace sennit::opencl {
namespace {

void LaunchScan(KernelBuilder& builder, const KernelRequest& request) {
  const auto& op = *request.node.as<ops::Cumulative>();
  const Shape shape = request.shape(0);
  const absl::StatusOr<size_t> axis = ops::CheckAxis(DecidingInts(request, 1)[0], shape.size());
  if (!axis.ok()) return builder.Fail(axis.status());
  const int64_t length = shape[*axis];
  const int64_t inner = ElementCount(std::span(shape).subspan(*axis + 1));
  const Walk lanes({ElementCount(std::span(shape).first(*axis)), inner},
                   {Shape{length * inner, 1}});

  ProgramSpec program = lanes.Program("movement/scan.cl");
  if (kFloatTypes.contains(request.type(0))) {
    program.Define("FLOAT", request.type(0));
  } else {
    program.Define("BITS", BitsType(ElementSize(request.type(0))));
  }
  builder.LaunchEach(program, "scan", lanes.count(),
                     {Output{}, lanes.count(), lanes.Extents(), Input{0}, lanes.Strides(0),
                      op.reverse ? (length - 1) * inner : 0, op.reverse ? -inner : inner, length,
                      op.product, op.exclusive});
}

}  // namespace

void ProposeCumulative(const KernelRequest& request, const DeviceInfo& /*device*/,
                       Candidates& candidates) {
  candidates.push_back(
      {"scan", [&request](KernelBuilder& builder) { LaunchScan(builder, request); }});
}

}  // namespace sennit::opencl

// Operators that read or write the elements that a tensor of indices names.
#include "compute/opencl/movement/movers.h"
#include "compute/reference/indexing.h"
#include "graph/ops/axes.h"
#include "graph/ops/movement.h"
#include "graph/ops/scatter_gather.h"

namespace sennit::opencl {
namespace {

// Where each element of a gather's output, or of a scatter's updates, lies in the data.
struct Indexing {
  // Its operands are the data and the indices.
  Walk walk;
  // The data's axes that adjacent indices choose along.
  size_t first_axis;
  size_t depth;
};

// The indices choose among slices of the data. They are `shared` by all that comes before
// `first_axis`, or else have those axes too.
Indexing IndexSlices(const KernelRequest& request, size_t first_axis, size_t depth, bool shared,
                     const Shape& dense_side) {
  const Shape data = request.shape(0);
  const int64_t outer = ElementCount(std::span(data).first(first_axis));
  const int64_t inner = ElementCount(std::span(data).subspan(first_axis + depth));
  const int64_t slices = ElementCount(dense_side) / (outer * inner);
  const auto step = static_cast<int64_t>(depth);
  return {Walk({outer, slices, inner},
               {{ElementCount(data) / outer, 0, 1}, {shared ? 0 : slices * step, step, 0}}),
          first_axis, depth};
}

Indexing IndexElements(const KernelRequest& request, int64_t axis) {
  const Shape indices = request.shape(1);
  const size_t indexed = ops::AxisIndex(axis, indices.size());
  Shape strides = reference::Strides(request.shape(0));
  strides[indexed] = 0;
  return {Walk(indices, {strides, reference::Strides(indices)}), indexed, 1};
}

void LaunchIndexed(KernelBuilder& builder, const KernelRequest& request, Indexing indexing,
                   std::string_view function, Input source) {
  auto& [walk, first_axis, depth] = indexing;
  const Shape data = request.shape(0);
  const Shape dense = reference::Strides(data);
  const Shape extents(data.begin() + first_axis, data.begin() + first_axis + depth);
  Shape strides(dense.begin() + first_axis, dense.begin() + first_axis + depth);
  const size_t size = ElementSize(request.type(0));
  const int64_t unit = walk.Widen(size, strides.empty() ? 0 : strides.back());
  for (int64_t& stride : strides) stride /= unit;
  walk.Reserve(depth);

  const std::string range = depth == 1
                                ? absl::StrFormat("an index in [%d, %d)", -extents[0], extents[0])
                                : "indices within " + ToString(extents);
  LaunchWriteEach(builder, "movement/indexed.cl", function, walk, unit * size,
                  {source, walk.Strides(0), Input{1}, request.type(1) == DataType::kInt64,
                   walk.Strides(1), depth, walk.List(extents), walk.List(strides),
                   builder.AddFault("expected " + range + ", got one outside")});
}

Candidate IndexedGather(const KernelRequest& request, const Indexing& indexing) {
  return {"gather", [=, &request](KernelBuilder& builder) {
            LaunchIndexed(builder, request, indexing, "gather", Input{0});
          }};
}

// `index` is asked only if there are updates.
Candidate IndexedScatter(const KernelRequest& request, const std::function<Indexing()>& index) {
  return {"scatter", [=, &request](KernelBuilder& builder) {
            const Walk all({ElementCount(request.shape(0))}, {Shape{1}});
            LaunchStridedCopy(builder, all, ElementSize(request.type(0)), Input{0});
            if (ElementCount(request.shape(2)) == 0) return;
            LaunchIndexed(builder, request, index(), "scatter", Input{2});
          }};
}

}  // namespace

void ProposeGather(const KernelRequest& request, const DeviceInfo& /*device*/,
                   Candidates& candidates) {
  const size_t axis = ops::AxisIndex(request.node.as<ops::Gather>()->axis, request.shape(0).size());
  candidates.push_back(
      IndexedGather(request, IndexSlices(request, axis, 1, true, request.output_shape())));
}

void ProposeGatherElements(const KernelRequest& request, const DeviceInfo& /*device*/,
                           Candidates& candidates) {
  candidates.push_back(
      IndexedGather(request, IndexElements(request, request.node.as<ops::GatherElements>()->axis)));
}

void ProposeGatherNd(const KernelRequest& request, const DeviceInfo& /*device*/,
                     Candidates& candidates) {
  candidates.push_back(
      IndexedGather(request, IndexSlices(request, request.node.as<ops::GatherNd>()->batch_dims,
                                         request.shape(1).back(), false, request.output_shape())));
}

void ProposeScatterElements(const KernelRequest& request, const DeviceInfo& /*device*/,
                            Candidates& candidates) {
  candidates.push_back(IndexedScatter(request, [&request] {
    return IndexElements(request, request.node.as<ops::ScatterElements>()->axis);
  }));
}

void ProposeScatterNd(const KernelRequest& request, const DeviceInfo& /*device*/,
                      Candidates& candidates) {
  candidates.push_back(IndexedScatter(request, [&request] {
    return IndexSlices(request, 0, request.shape(1).back(), false, request.shape(2));
  }));
}

}  // namespace sennit::opencl

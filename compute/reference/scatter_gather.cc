#include "graph/ops/scatter_gather.h"

#include <algorithm>

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

// The parts of the data that indices name: `length` consecutive elements from each start.
struct IndexedRuns {
  Offsets starts;
  int64_t length = 1;
};

absl::StatusOr<IndexedRuns> ElementRuns(const Shape& data, const Tensor& indices, int64_t axis) {
  const size_t indexed = ops::AxisIndex(axis, data.size());
  Shape strides = Strides(data);
  const int64_t stride = std::exchange(strides[indexed], 0);
  IndexedRuns runs{StridedOffsets(indices.shape(), strides)};
  const Ints stated = ToVector<int64_t>(indices);
  for (size_t i = 0; i < stated.size(); ++i) {
    SENNIT_ASSIGN_OR_RETURN(const int64_t index, ops::CheckIndex(stated[i], data[indexed]));
    runs.starts[i] += index * stride;
  }
  return runs;
}

absl::StatusOr<IndexedRuns> SliceRuns(const Shape& data, const Tensor& indices, size_t batch_dims) {
  const size_t depth = indices.shape().back();
  const Shape strides = Strides(data);
  const Shape positions(indices.shape().begin(), indices.shape().end() - 1);
  Shape batch_strides(positions.size());
  std::copy_n(strides.begin(), batch_dims, batch_strides.begin());
  IndexedRuns runs{StridedOffsets(positions, batch_strides),
                   ElementCount(std::span(data).subspan(batch_dims + depth))};
  const Ints stated = ToVector<int64_t>(indices);
  for (size_t i = 0; i < stated.size(); ++i) {
    const size_t axis = batch_dims + (i % depth);
    SENNIT_ASSIGN_OR_RETURN(const int64_t index, ops::CheckIndex(stated[i], data[axis]));
    runs.starts[i / depth] += index * strides[axis];
  }
  return runs;
}

absl::Status GatherRuns(const absl::StatusOr<IndexedRuns>& runs, const Call& call) {
  SENNIT_RETURN_IF_ERROR(runs.status());
  const Tensor& data = call.inputs[0];
  const size_t size = ElementSize(data.type());
  std::byte* to = call.outputs[0].bytes().data();
  for (const int64_t start : runs->starts) {
    to = std::copy_n(&data.bytes()[start * size], runs->length * size, to);
  }
  return absl::OkStatus();
}

template <typename T>
T Scattered(ops::ScatterReduction reduction, T element, T update) {
  using enum ops::ScatterReduction;
  if (reduction == kAdd) return Plus(element, update);
  if (reduction == kMul) return Times(element, update);
  return reduction == kMax ? Larger(element, update) : Smaller(element, update);
}

// Of several plain updates to one element, the last wins.
absl::Status ScatterRuns(const absl::StatusOr<IndexedRuns>& runs, ops::ScatterReduction reduction,
                         const Tensor& data, const Tensor& updates, const Tensor& output) {
  SENNIT_RETURN_IF_ERROR(runs.status());
  if (reduction == ops::ScatterReduction::kNone) {
    std::ranges::copy(data.bytes(), output.bytes().begin());
    const size_t size = ElementSize(data.type());
    for (size_t i = 0; i < runs->starts.size(); ++i) {
      std::copy_n(&updates.bytes()[i * runs->length * size], runs->length * size,
                  &output.bytes()[runs->starts[i] * size]);
    }
    return absl::OkStatus();
  }
  VisitWideType(data.type(), [&]<typename T>(T) {
    std::vector<T> elements = ToVector<T>(data);
    const std::vector<T> changes = ToVector<T>(updates);
    for (size_t i = 0; i < changes.size(); ++i) {
      T& element = elements[runs->starts[i / runs->length] + (i % runs->length)];
      element = Scattered(reduction, element, changes[i]);
    }
    Store(elements, output);
  });
  return absl::OkStatus();
}

absl::Status RunGatherElements(const ops::GatherElements& op, const Call& call) {
  return GatherRuns(ElementRuns(call.inputs[0].shape(), call.inputs[1], op.axis), call);
}

absl::Status RunGatherNd(const ops::GatherNd& op, const Call& call) {
  return GatherRuns(SliceRuns(call.inputs[0].shape(), call.inputs[1], op.batch_dims), call);
}

absl::Status RunScatterElements(const ops::ScatterElements& op, const Call& call) {
  return ScatterRuns(ElementRuns(call.inputs[0].shape(), call.inputs[1], op.axis), op.reduction,
                     call.inputs[0], call.inputs[2], call.outputs[0]);
}

absl::Status RunScatterNd(const ops::ScatterNd& op, const Call& call) {
  return ScatterRuns(SliceRuns(call.inputs[0].shape(), call.inputs[1], 0), op.reduction,
                     call.inputs[0], call.inputs[2], call.outputs[0]);
}

absl::Status RunTensorScatter(const ops::TensorScatter& op, const Call& call) {
  using enum ops::TensorScatter::Input;
  const Shape& shape = call.inputs[kCache].shape();
  const size_t axis = ops::AxisIndex(op.axis, shape.size());
  const int64_t capacity = shape[axis];
  const int64_t length = call.inputs[kUpdate].shape()[axis];
  const int64_t lanes = ElementCount(std::span(shape).first(axis));
  Ints positions = IntsOrEmpty(call, kPositions);
  positions.resize(shape[0]);
  IndexedRuns runs{.length = Strides(shape)[axis]};
  for (int64_t lane = 0; lane < lanes; ++lane) {
    const int64_t first = positions[lane / (lanes / shape[0])];
    if (!op.circular && (first < 0 || first > capacity - length)) {
      return Invalid("expected a write index in [0, %d], got %d", capacity - length, first);
    }
    for (int64_t i = 0; i < length; ++i) {
      const int64_t at = ((first % capacity) + capacity + i) % capacity;
      runs.starts.push_back(((lane * capacity) + at) * runs.length);
    }
  }
  return ScatterRuns(std::move(runs), ops::ScatterReduction::kNone, call.inputs[kCache],
                     call.inputs[kUpdate], call.outputs[0]);
}

}  // namespace

void AddScatterGather(Implementations& implementations) {
  implementations.Add("GatherElements", RunGatherElements);
  implementations.Add("GatherND", RunGatherNd);
  implementations.Add("ScatterElements", RunScatterElements);
  implementations.Add("ScatterND", RunScatterNd);
  implementations.Add("TensorScatter", RunTensorScatter);
}

}  // namespace sennit::reference

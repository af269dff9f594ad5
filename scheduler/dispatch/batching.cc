#include "scheduler/dispatch/batching.h"

#include <algorithm>

#include "graph/core/bytes_tensor.h"

namespace sennit {
namespace {

// Batching saves a fixed cost for each run. So a costly model gains nothing from many rows, and
// makes them all wait, while a cheap one should not be split into thousands of runs.
// A GPU needs more rows to fill it, and is done with them sooner.
struct BatchAppetite {
  double flops;
  double least_rows;
  size_t merged_bytes;
};
constexpr BatchAppetite kHostAppetite{16e9, 8, size_t{16} << 20};
constexpr BatchAppetite kDeviceAppetite{256e9, 32, size_t{64} << 20};
constexpr double kMostDefaultRows = 65536;

Batching::Limits LimitsFor(const BatchAppetite& appetite, const ModelOptions& options,
                           double row_flops) {
  const double affordable = appetite.flops / std::max(row_flops, 1.0);
  const auto usual =
      static_cast<int64_t>(std::clamp(affordable, appetite.least_rows, kMostDefaultRows));
  return {.rows = options.max_batch_size > 0 ? options.max_batch_size : usual,
          .merged_bytes = appetite.merged_bytes};
}

// Whether axis 0 of this value could hold the batch's rows, and nothing else of the same size.
bool MayHoldRows(const Graph& graph, const Port& port) {
  const TensorInfo& info = graph.info(port.value);
  if (!info.dims) return true;
  if (info.dims->empty() || info.dims->front().is_number()) return false;
  return std::ranges::none_of(graph.inputs, [&](const Port& input) {
    const std::optional<Dims>& dims = graph.info(input.value).dims;
    return dims && !dims->empty() &&
           std::count(dims->begin() + 1, dims->end(), info.dims->front()) > 0;
  });
}

bool AllMayHoldRows(const Graph& graph) {
  const auto may_hold_rows = [&](const Port& port) { return MayHoldRows(graph, port); };
  return !graph.inputs.empty() && std::ranges::all_of(graph.inputs, may_hold_rows) &&
         std::ranges::all_of(graph.outputs, may_hold_rows);
}

bool HaveLikeRows(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(std::span(a.shape()).subspan(1), std::span(b.shape()).subspan(1));
}

// The memory of `count` elements from `first` on.
std::span<std::byte> ElementRange(const Tensor& tensor, int64_t first, int64_t count) {
  if (tensor.type() != DataType::kBytes) {
    const size_t size = ElementSize(tensor.type());
    return tensor.bytes().subspan(first * size, count * size);
  }
  const auto origin = BytesElements(tensor).begin();
  const auto begin = std::next(origin, first);
  return tensor.bytes().subspan(begin.position() - origin.position(),
                                std::next(begin, count).position() - begin.position());
}

void CopyInOrder(std::span<const Tensor> parts, std::span<std::byte> joined) {
  auto next = joined.begin();
  for (const Tensor& part : parts) next = std::copy(part.bytes().begin(), part.bytes().end(), next);
}

}  // namespace

Batching Batching::For(const Graph& graph, const ModelOptions& options, double row_flops) {
  Batching batching{.proof = ProveRowIndependence(graph),
                    .on_host = LimitsFor(kHostAppetite, options, row_flops),
                    .on_device = LimitsFor(kDeviceAppetite, options, row_flops)};
  if (!batching.proof.obstacle.empty() && options.queue.promises_independent_rows &&
      AllMayHoldRows(graph)) {
    batching.on_trust = true;
    batching.proof = {.batched_inputs = std::vector(graph.inputs.size(), true),
                      .batched_outputs = std::vector(graph.outputs.size(), true)};
  }
  return batching;
}

int64_t Batching::RowsOf(std::span<const Tensor> inputs) const {
  if (!proof.obstacle.empty()) return 0;
  int64_t rows = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].element_count() == 0) return 0;
    if (!proof.batched_inputs[i]) continue;
    if (inputs[i].rank() == 0 || (rows != 0 && rows != inputs[i].shape().front())) return 0;
    rows = inputs[i].shape().front();
  }
  return on_trust && rows > on_host.rows ? 0 : rows;
}

bool Batching::CanMerge(std::span<const Tensor> a, std::span<const Tensor> b) const {
  for (size_t i = 0; i < a.size(); ++i) {
    if (!(proof.batched_inputs[i] ? HaveLikeRows(a[i], b[i]) : a[i] == b[i])) return false;
  }
  return true;
}

absl::StatusOr<Tensor> ViewRows(const Tensor& tensor, int64_t first, int64_t count, int64_t total) {
  Shape shape = tensor.shape();
  if (shape.empty() || shape.front() % total != 0) {
    return Error(absl::StatusCode::kInternal, "shape %s does not hold %d rows", ToString(shape),
                 total);
  }
  shape.front() = shape.front() / total * count;
  const int64_t row_elements = tensor.element_count() / total;
  return Tensor::InBuffer(tensor.type(), std::move(shape), tensor.buffer(),
                          ElementRange(tensor, first * row_elements, count * row_elements));
}

absl::StatusOr<Tensor> JoinRows(std::span<const Tensor> parts, JoinAllocator allocate) {
  const DataType type = parts.front().type();
  Shape shape = parts.front().shape();
  size_t size = parts.front().bytes().size();
  for (const Tensor& part : parts.subspan(1)) {
    if (!HaveLikeRows(parts.front(), part)) {
      return Error(absl::StatusCode::kInternal, "rows of shapes %s and %s cannot be joined",
                   ToString(parts.front().shape()), ToString(part.shape()));
    }
    shape.front() += part.shape().front();
    size += part.bytes().size();
  }
  if (type == DataType::kBytes) {
    SENNIT_ASSIGN_OR_RETURN(const auto buffer, Buffer::Allocate(size));
    CopyInOrder(parts, buffer->bytes());
    return Tensor::InBuffer(type, std::move(shape), buffer, buffer->bytes());
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor joined, allocate(type, std::move(shape)));
  CopyInOrder(parts, joined.bytes());
  return joined;
}

}  // namespace sennit

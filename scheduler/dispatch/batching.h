// Joining requests' tensors into one batch, and taking its results apart again.
#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "graph/batching/row_independence.h"
#include "scheduler/options.h"

namespace sennit {

// How one model's requests share runs.
struct Batching {
  struct Limits {
    int64_t rows = 0;
    // Requests stop joining a batch at this many bytes of input, since joining copies them.
    size_t merged_bytes = 0;
  };

  // `row_flops` is the cost of one row.
  static Batching For(const Graph& graph, const ModelOptions& options, double row_flops);

  // 0 if these inputs can be neither merged nor split.
  int64_t RowsOf(std::span<const Tensor> inputs) const;
  // For two requests that have rows.
  bool CanMerge(std::span<const Tensor> a, std::span<const Tensor> b) const;

  RowIndependence proof;
  // `proof` is only the options' word. Then requests are never split, and outputs are checked.
  bool on_trust = false;
  Limits on_host;
  Limits on_device;
};

// A view of `count` rows from `first` on, in a tensor whose axis 0 holds `total` rows.
absl::StatusOr<Tensor> ViewRows(const Tensor& tensor, int64_t first, int64_t count, int64_t total);

using JoinAllocator = absl::FunctionRef<absl::StatusOr<Tensor>(DataType type, Shape shape)>;
// Copies `parts` one after another along axis 0. BYTES go to the heap, since their shape does not
// give their size.
absl::StatusOr<Tensor> JoinRows(std::span<const Tensor> parts, JoinAllocator allocate);

}  // namespace sennit

// Matrix products, blocked for the caches and divided among threads.
//
// A task is a block of rows of A, small enough to stay in L2, against a run of panels of B. The
// microkernel streams a panel from L2 once for each register tile, whose rows of A stay in L1.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "compute/cpu/gemm/panels.h"

namespace sennit::cpu {

struct GemmTask {
  // Which product of a batch.
  size_t product = 0;
  Range rows;
  Range panels;
};

// The most rows in a task.
size_t MaxTaskRows(const Panels& b);

// Covers `products` products of `rows` rows each with tasks, and runs them in parallel.
void ForEachGemmTask(ThreadPool& pool, const Panels& b, size_t products, size_t rows,
                     absl::FunctionRef<void(const GemmTask& task, int thread)> body);

// C = activation(A B + bias + residual). Pointers are to column 0 of a task's first row.
struct GemmOperands {
  // One of the two forms of `GemmBlock`.
  const float* a = nullptr;
  size_t a_stride = 0;
  const float* const* a_taps = nullptr;

  const float* packed_b = nullptr;
  float* c = nullptr;
  size_t c_stride = 0;
  // May be null. The residual is laid out like C, and may be C.
  const float* bias = nullptr;
  const float* residual = nullptr;
  ops::Activation activation;
};

// Computes one task on the calling thread.
void Multiply(const Panels& b, const GemmTask& task, const GemmOperands& operands);

// Stands in for `Microkernels::gemm`. `column` is the block's first. A deep panel comes as several
// blocks, which pass their sums on through C; `is_last` marks the one that completes them.
using BlockMultiplier =
    absl::FunctionRef<void(const GemmBlock& block, size_t column, bool is_last)>;

// The same for operands of another type, four bytes of which take the place of each float.
void Multiply(const Panels& b, const GemmTask& task, const GemmOperands& operands,
              BlockMultiplier multiply);

}  // namespace sennit::cpu

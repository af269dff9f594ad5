// What nodes are expected to take of a worker's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "graph/core/cost.h"

namespace sennit {

struct MemoryNeed {
  size_t weight_bytes() const { return plain_bytes + packed_bytes; }
  size_t total() const { return weight_bytes() + working_bytes; }

  // Weights that stay resident as they are.
  size_t plain_bytes = 0;
  // Weights in the form that kernels read, which then replaces the file's pages.
  size_t packed_bytes = 0;
  // Taken only while running at the nominal shape, or while packing.
  size_t working_bytes = 0;
};

// Both on one worker. It runs one batch at a time, so they share their working memory.
MemoryNeed operator+(const MemoryNeed& a, const MemoryNeed& b);

// For the nodes at these positions, with Winograd convolution off.
MemoryNeed EstimateMemory(const Graph& graph, const GraphCost& cost,
                          std::span<const int32_t> nodes);

// "12 B", "1.5 KiB", "97.4 MiB", "2.0 GiB".
std::string FormatBytes(size_t bytes);

}  // namespace sennit

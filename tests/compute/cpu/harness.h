// Compares the CPU backend with the reference backend on small random graphs.
#pragma once

#include <string_view>
#include <vector>

#include "compute/cpu/isa.h"
#include "tests/support/random_graph.h"

namespace sennit::cpu {

class Trial : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;

  // Runs on every instruction set with one and three threads, each operand ending at a page that
  // faults. Every kernel must be a fast one, and one must have `kernel` in its name. An element may
  // be off by 1e-5 of the sum of its own size and `floor`.
  void ExpectMatches(const std::vector<ValueId>& outputs, std::string_view kernel, float floor = 1);

  // What `ExpectMatches` runs on. Tests of integer and 16-bit kernels set `AvailableLevels()`.
  std::vector<const Microkernels*> isas = AvailableIsas();
};

inline void Sweep(int count, void (*test)(Trial& trial)) { SweepSeeds(count, test); }

}  // namespace sennit::cpu

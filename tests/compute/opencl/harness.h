// Compares the OpenCL backend with the reference backend on small random graphs.
#pragma once

#include "compute/opencl/opencl_backend.h"
#include "tests/support/random_graph.h"

namespace sennit::opencl {

// The machine's first device. The tests fail without one.
DeviceInfo TestDevice();

class Trial : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;

  // Runs with the candidates that the backend prefers, and then with others, which differ from seed
  // to seed. One kernel of the first run must have `kernel` in its name. If `only` is set, a node
  // that has candidates with that in their name takes no other.
  void ExpectMatches(const std::vector<ValueId>& outputs, std::string_view kernel, float floor = 1);

  std::string only;
  // Claims the limits of a small GPU: groups of 64, 16 KiB of local memory, and memory of its own.
  bool small_device = Chance(4);
};

inline void Sweep(int count, void (*test)(Trial& trial)) { SweepSeeds(count, test); }

}  // namespace sennit::opencl

// Operators that summarise elements along axes, or rescale them by such a summary.
#pragma once

#include "compute/opencl/kernel_builder.h"
#include "graph/ops/reduction.h"

namespace sennit::opencl::reduction {

// From input 0 to output 0. `reduced` has an entry for each axis.
void ProposeReduce(const KernelRequest& request, ops::Reduce::Function function,
                   const std::vector<bool>& reduced, const DeviceInfo& device,
                   Candidates& candidates);
// For elements of at most 32 bits.
void ProposeArgExtreme(const KernelRequest& request, const DeviceInfo& device,
                       Candidates& candidates);

// Softmax, LogSoftmax, and Layer, RMS, Group, Instance and LpNormalization.
bool SupportsNormalisation(const Graph& graph, const Node& node);
// Proposes nothing for any other node.
void ProposeNormalisation(const KernelRequest& request, const DeviceInfo& device,
                          Candidates& candidates);

// Writes each MeanVarianceNormalization as reductions and arithmetic in FP32.
absl::Status ExpandMeanVarianceNorms(Graph& graph);

}  // namespace sennit::opencl::reduction

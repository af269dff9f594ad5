// Convolutions that write straight into the channels of the tensor that concatenates them.
#pragma once

#include <string_view>

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

// Its inputs are the image, weights and bias of each convolution in turn.
inline constexpr std::string_view kJoinedConvs = "cpu.JoinedConvs";

// Replaces each Concat along the channels of ungrouped channels-last convolutions that have no
// other reader.
absl::Status JoinConvs(Graph& graph);

KernelFactory CreateJoinedConvs;

}  // namespace sennit::cpu

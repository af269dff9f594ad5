// What tuning has found, and its use.
#pragma once

#include <map>
#include <string>

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl {

// Candidates' names by problem; see `ProblemOf`.
using Winners = std::map<std::string, std::string>;

// Moves the request's winner to the front, if there is one and it is among `candidates`.
void PreferWinner(const Winners& winners, const KernelRequest& request, Candidates& candidates);

}  // namespace sennit::opencl

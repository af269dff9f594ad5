// Inputs and outputs that a node may lack.
#pragma once

#include <vector>

#include "compute/reference/implementation.h"

namespace sennit::reference {

// The elements of an input, or `count` zeros if it is omitted.
inline std::vector<double> ElementsOrZeros(const Call& call, size_t input, int64_t count) {
  return call.has(input) ? ToVector<double>(call.inputs[input]) : std::vector<double>(count);
}

inline void StoreIfWanted(const std::vector<double>& elements, const Call& call, size_t output) {
  if (output < call.outputs.size()) Store(elements, call.outputs[output]);
}

}  // namespace sennit::reference

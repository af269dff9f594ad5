// How an activation is divided between a microkernel and a pass that follows it.
#pragma once

#include "compute/cpu/microkernels.h"

namespace sennit::cpu {

// A clip happens in registers.
inline Tail MakeTail(const float* bias, const float* addend, const ops::Activation& activation) {
  if (activation.kind != ops::Activation::Kind::kClip) return {bias, addend};
  return {bias, addend, activation.alpha, activation.beta};
}

// Any other activation is applied to each block of output while it is still in cache.
inline bool NeedsOwnPass(const ops::Activation& activation) {
  return activation && activation.kind != ops::Activation::Kind::kClip;
}

// Steps into an operand that may be omitted.
inline const float* OffsetOrNull(const float* data, size_t offset) {
  return data != nullptr ? data + offset : nullptr;
}

}  // namespace sennit::cpu

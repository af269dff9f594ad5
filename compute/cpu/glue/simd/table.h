// Gathers this folder's microkernels into the table of one instruction set.
#pragma once

#include "compute/cpu/glue/simd/blend.h"
#include "compute/cpu/glue/simd/copy.h"
#include "compute/cpu/glue/simd/functions.h"
#include "compute/cpu/glue/simd/reduce.h"
#include "compute/cpu/glue/simd/typed_loops.h"

namespace sennit::cpu::HWY_NAMESPACE::glue {

consteval GlueMicrokernels MakeTable() {
  return {.copy = CopyRuns,
          .gather = GatherRuns,
          .interleave = Interleave,
          .blend = BlendRows,
          .power = Power,
          .find_unary = FindUnary,
          .find_binary = FindBinary,
          .find_where = FindWhere,
          .find_cast = FindCast,
          .find_reduction = FindReduction};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::glue

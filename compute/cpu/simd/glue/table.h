// Gathers this folder's microkernels into the table of one instruction set.
#pragma once

#include "compute/cpu/simd/glue/blend.h"
#include "compute/cpu/simd/glue/copy.h"
#include "compute/cpu/simd/glue/functions.h"
#include "compute/cpu/simd/glue/reduce.h"
#include "compute/cpu/simd/glue/typed_loops.h"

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

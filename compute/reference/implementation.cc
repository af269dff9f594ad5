#include "compute/reference/implementation.h"

#include "compute/reference/families.h"
#include "compute/reference/vision/families.h"

namespace sennit::reference {

const Implementations::Function* Implementations::Find(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second;
}

const Implementations& AllImplementations() {
  static const Implementations* const kImplementations = [] {
    auto* implementations = new Implementations;
    for (const auto add : {AddAccumulation, AddArrangement,     AddAttention,
                           AddBinary,       AddControlFlow,     AddConvolution,
                           AddDetection,    AddGenerators,      AddLinearAlgebra,
                           AddMatMul,       AddMovement,        AddNormalisation,
                           AddPooling,      AddQuantisation,    AddQuantisedArithmetic,
                           AddRecurrent,    AddReductions,      AddResize,
                           AddSampling,     AddScatterGather,   AddSelection,
                           AddSignal,       AddStandardisation, AddUnary,
                           AddUnpooling,    AddVision}) {
      add(*implementations);
    }
    return implementations;
  }();
  return *kImplementations;
}

}  // namespace sennit::reference

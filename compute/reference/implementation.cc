#include "compute/reference/implementation.h"

#include "compute/reference/families.h"

namespace sennit::reference {

const Implementations::Function* Implementations::Find(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second;
}

const Implementations& AllImplementations() {
  static const Implementations* const kImplementations = [] {
    auto* implementations = new Implementations;
    for (const auto add :
         {AddAttention, AddBinary, AddConvolution, AddDetection, AddGenerators, AddMatMul,
          AddMovement, AddNormalisation, AddPooling, AddRecurrent, AddReductions, AddResize,
          AddSampling, AddSignal, AddStandardisation, AddUnary, AddUnpooling}) {
      add(*implementations);
    }
    return implementations;
  }();
  return *kImplementations;
}

}  // namespace sennit::reference

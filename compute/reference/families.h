// The families of operators that make up `AllImplementations`.
#pragma once

#include "compute/reference/implementation.h"

namespace sennit::reference {

void AddAccumulation(Implementations& implementations);
void AddArrangement(Implementations& implementations);
void AddAttention(Implementations& implementations);
void AddBinary(Implementations& implementations);
void AddControlFlow(Implementations& implementations);
void AddConvolution(Implementations& implementations);
void AddDetection(Implementations& implementations);
void AddGenerators(Implementations& implementations);
void AddLinearAlgebra(Implementations& implementations);
void AddMatMul(Implementations& implementations);
void AddMovement(Implementations& implementations);
void AddNormalisation(Implementations& implementations);
void AddPooling(Implementations& implementations);
void AddRecurrent(Implementations& implementations);
void AddQuantisation(Implementations& implementations);
void AddQuantisedArithmetic(Implementations& implementations);
void AddReductions(Implementations& implementations);
void AddResize(Implementations& implementations);
void AddSampling(Implementations& implementations);
void AddScatterGather(Implementations& implementations);
void AddSelection(Implementations& implementations);
void AddSignal(Implementations& implementations);
void AddStandardisation(Implementations& implementations);
void AddUnary(Implementations& implementations);
void AddUnpooling(Implementations& implementations);

// For operators that share one type and one implementation.
template <typename Op>
void AddEach(Implementations& implementations, std::initializer_list<std::string_view> names,
             absl::Status (*run)(const Op& op, const Call& call)) {
  for (const std::string_view name : names) implementations.Add(name, run);
}

}  // namespace sennit::reference

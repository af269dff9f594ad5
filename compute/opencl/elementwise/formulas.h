// Element-wise operators as OpenCL C expressions. Floats of every width are computed in `float`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/core/graph.h"

namespace sennit::opencl {

// The type that an element is computed in.
std::string_view RegisterType(DataType type);

// Whether a tensor goes to the kernel as one `float`, and not in memory.
bool IsFloatParameter(const TensorInfo& tensor);

// An omitted input is null.
bool HasFormula(const Node& node, std::span<const TensorInfo* const> inputs);

// Writes the statements that compute one element. They may use the functions of chain.cl.
class FormulaWriter {
 public:
  // An input of a node, and its name in the code. An omitted one has no `info`.
  struct Term {
    const TensorInfo* info = nullptr;
    std::string name;
  };

  // Each returns the name of its value. Numbers are arguments, so that they need no program of
  // their own: number i is `p<i>`.
  std::string Parameter(float number);
  std::string Declare(DataType type, std::string_view expression);
  // For a node that has a formula.
  std::string Compute(const Node& node, std::span<const Term> inputs, DataType output);

  const std::string& code() const { return code_; }
  const std::vector<float>& parameters() const { return parameters_; }
  // The code stores 1 at `fault` if it divides an integer by 0.
  bool may_fault() const { return code_.find("fault") != std::string::npos; }

 private:
  // `formula` is about values of `type`: see formulas.cc.
  std::string Apply(std::string_view formula, DataType type, DataType output, const std::string& x,
                    const std::string& y = "");
  std::string ComputeBinary(const Node& node, std::span<const Term> inputs, DataType output);

  std::string code_;
  std::vector<float> parameters_;
  int values_ = 0;
};

}  // namespace sennit::opencl

// The form of an operator's reference implementation: plain C++ that is easy to check against the
// specification. It may allocate, and it computes in the widest type of its kind.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "graph/core/graph.h"

namespace sennit::reference {

// Runs the subgraph in the node's attribute of that name.
using SubgraphRunner = std::function<absl::StatusOr<std::vector<Tensor>>(
    std::string_view attribute, std::span<const Tensor> inputs)>;

// As `Tensor::Allocate`.
using TensorAllocator = std::function<absl::StatusOr<Tensor>(DataType type, const Shape& shape)>;

// One execution of a node. The shape rule has passed on these inputs.
struct Call {
  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }

  // An omitted optional input is an empty `Tensor`.
  std::span<const Tensor> inputs;
  // Allocated, uninitialised and not all empty. An operator of kind `kDataDependent` assigns them
  // instead, to tensors that own their memory or are its inputs.
  std::span<Tensor> outputs;
  // Set for operators with subgraphs.
  SubgraphRunner run_subgraph;
  // For the outputs of a `kDataDependent` operator, so that they count towards the run's memory.
  TensorAllocator allocate;
};

// By schema name. Operators of kind `kView` and `kShapeQuery` need no entry.
class Implementations {
 public:
  using Function = std::function<absl::Status(const Operator& op, const Call& call)>;

  template <typename Op>
  void Add(std::string_view name, absl::Status (*run)(const Op& op, const Call& call)) {
    functions_[name] = [run](const Operator& op, const Call& call) {
      return run(static_cast<const Op&>(op), call);
    };
  }

  // Null if there is none.
  const Function* Find(std::string_view name) const;

 private:
  std::map<std::string_view, Function> functions_;
};

// Each family has a function that adds its implementations; implementation.cc lists them.
const Implementations& AllImplementations();

// Converts `elements` into `output`, which has as many. The counterpart of `ToVector`.
template <typename T>
void Store(const std::vector<T>& elements, const Tensor& output) {
  ConvertElements(Tensor::Borrow(DataTypeOf<T>(), output.shape(), elements.data()), output);
}

// Calls `visit(T{})` with the type to compute `type` in: double, int64_t, or uint64_t for unsigned
// integers and bool.
template <typename Visitor>
auto VisitWideType(DataType type, const Visitor& visit) {
  if (kFloatTypes.contains(type)) return visit(double{});
  if (kSignedTypes.contains(type)) return visit(int64_t{});
  return visit(uint64_t{});
}

}  // namespace sennit::reference

// What defines an operator: a schema shared by all its nodes, and an object per node.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/core/attributes.h"
#include "graph/core/tensor_info.h"

namespace sennit {

// A node's operands as a shape rule sees them. Every input that is present has a known rank.
class ShapeContext {
 public:
  // An omitted optional input is null.
  ShapeContext(std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs)
      : inputs_(inputs), outputs_(outputs) {}

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }
  const TensorInfo& info(size_t input) const { return *inputs_[input]; }
  DataType type(size_t input) const { return info(input).type; }
  const Dims& dims(size_t input) const { return *info(input).dims; }
  size_t rank(size_t input) const { return dims(input).size(); }
  // The input's elements, if all are known. When a plan is specialised, they are for every input
  // that the schema marks with `DecidesShape`.
  const Tensor& constant(size_t input) const { return info(input).constant; }
  // The elements of an integer input, as far as they are known; empty if not even their count is.
  std::optional<Dims> values(size_t input) const;
  // The elements of an integer input, if all are numbers.
  std::optional<Ints> numbers(size_t input) const;

  size_t output_count() const { return outputs_.size(); }
  const TensorInfo& output(size_t index) const { return outputs_[index]; }
  // Does nothing for an output that the node lacks. An output that is never set has unknown rank.
  void SetDims(size_t output, Dims dims);
  // Passes on the elements of output 0, after its `SetDims`. Dropped unless it can carry them.
  void SetValues(Dims values);

 private:
  std::span<const TensorInfo* const> inputs_;
  std::span<TensorInfo> outputs_;
};

// One node's parsed attributes and rules. Immutable. Operators have the semantics of the newest
// ONNX opset; the importer rewrites older forms.
class Operator {
 public:
  virtual ~Operator() = default;

  // The one shape rule: it runs with symbols at import and with numbers when a plan is specialised.
  // It refuses all that is wrong with ranks, extents and attributes, so kernels need not check.
  virtual absl::Status InferShapes(ShapeContext& context) const = 0;

  // Asked only for an output whose schema allows several types. Input ranks may be unknown here.
  virtual DataType OutputType(size_t /*output*/, const ShapeContext& /*context*/) const {
    return DataType::kUndefined;
  }

  // Arithmetic operations, a multiply-add counting as two. Every input and output dimension is a
  // number. By default, one per output element.
  virtual double Flops(const ShapeContext& context) const;
};

// One input or output in a schema.
struct Operand {
  // Empty: the node's data type, which all such operands share.
  TypeSet types;
  bool optional = false;
  // The last operand may repeat: at least once, or any number of times if also optional.
  bool variadic = false;
  // The shape rule reads this input's elements.
  bool decides_shape = false;
};

inline constexpr Operand kData{};
constexpr Operand Of(TypeSet types) { return {.types = types}; }
constexpr Operand Of(DataType type) { return {.types = {type}}; }
constexpr Operand Optional(Operand operand) {
  operand.optional = true;
  return operand;
}
constexpr Operand Variadic(Operand operand) {
  operand.variadic = true;
  return operand;
}
constexpr Operand DecidesShape(Operand operand) {
  operand.decides_shape = true;
  return operand;
}

enum class OperatorKind : uint8_t {
  // A kernel fills outputs whose shapes the rule gave.
  kCompute,
  // The output is input 0 under another shape. It needs no kernel.
  kView,
  // The output follows from the shapes of the inputs, whose elements are never read.
  kShapeQuery,
  // Output shapes are known only after running, so the node ends a segment of the plan.
  kDataDependent,
};

struct OperatorSchema {
  // ONNX's `op_type`. Outside the default domain, "<domain>.<op_type>": "ai.sennit.FusedConv".
  std::string_view name;
  // What the data type may be.
  TypeSet types;
  std::vector<Operand> inputs = {kData};
  std::vector<Operand> outputs = {kData};
  OperatorKind kind = OperatorKind::kCompute;
  std::shared_ptr<const Operator> (*create)(AttributeReader& attributes) = nullptr;

  // The operand at a position that the schema allows.
  const Operand& input(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
  const Operand& output(size_t index) const { return outputs[std::min(index, outputs.size() - 1)]; }
};

// For `OperatorSchema::create`: `Create<Conv>`, or `Create<Pool, Pool::Kind::kMax>` to pass
// arguments before the reader. An operator without attributes needs no constructor.
template <typename Op, auto... kArguments>
std::shared_ptr<const Operator> Create(AttributeReader& attributes) {
  if constexpr (std::is_constructible_v<Op, decltype(kArguments)..., AttributeReader&>) {
    return std::shared_ptr<const Operator>(
        static_cast<const Operator*>(new Op(kArguments..., attributes)));
  } else {
    return std::shared_ptr<const Operator>(static_cast<const Operator*>(new Op(kArguments...)));
  }
}

// Checks operand counts and types against the schema, then runs the shape rule if every input's
// rank is known. An omitted optional input is null.
absl::StatusOr<std::vector<TensorInfo>> InferOutputs(const OperatorSchema& schema,
                                                     const Operator& op,
                                                     std::span<const TensorInfo* const> inputs,
                                                     size_t output_count);

}  // namespace sennit

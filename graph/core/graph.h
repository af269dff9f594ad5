// The dataflow graph: plain data. `GraphWriter` builds one and `Rewriter` changes one.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/core/operator.h"

namespace sennit {

// An index into `Graph::values`.
using ValueId = int32_t;
// An omitted optional input.
inline constexpr ValueId kNoValue = -1;

// Where the model's author would like a node to run.
enum class Target : uint8_t { kAny, kCpu, kOpenCl };

// A graph input, a constant (`info.constant`), or the output of one node.
struct Value {
  // For messages. Need not be unique.
  std::string name;
  TensorInfo info;
};

// Where a node came from. Rewritten nodes inherit it.
struct Origin {
  // The names of the model's own nodes that this one stands for, in the order they ran.
  std::vector<std::string> names;
  Target target = Target::kAny;
};

struct Node {
  std::string_view op_type() const { return schema->name; }
  // `kNoValue` past the end.
  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  // Null if the operator is another.
  template <typename Op>
  const Op* as() const {
    return dynamic_cast<const Op*>(op.get());
  }

  const OperatorSchema* schema = nullptr;
  // What `op` was parsed from, kept for saving and comparing nodes.
  Attributes attributes;
  std::shared_ptr<const Operator> op;
  std::vector<ValueId> inputs;
  // Never `kNoValue`.
  std::vector<ValueId> outputs;
  Origin origin;
};

// A named input or output. Several outputs may share a value, which may be an input or a constant.
struct Port {
  std::string name;
  ValueId value = kNoValue;
};

// A subgraph (an attribute of If, Loop or Scan) is closed: what it reads from the enclosing graph
// is appended to its inputs and to its node's.
struct Graph {
  const TensorInfo& info(ValueId value) const { return values[value].info; }
  // Null for omitted inputs.
  std::vector<const TensorInfo*> InputInfos(const Node& node) const;

  // Deques, so that references survive appending. Values that nothing refers to may linger.
  std::deque<Value> values;
  // In an order in which they can run.
  std::deque<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // The names of the symbols in input dimensions.
  std::vector<std::string> symbols;
};

// "conv1+bn1+relu1".
std::string NodeName(const Node& node);
// "node 'conv1' (Conv)", the context of every error about a node.
std::string Describe(const Node& node);

}  // namespace sennit

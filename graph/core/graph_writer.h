// Appends checked, shape-inferred nodes to a graph.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/core/graph.h"

namespace sennit {

// Keeps the first error, which names the node. After one, calls add no node and return values of
// undefined type and unknown rank, so a run of calls needs one check of `status()` at its end.
class GraphWriter {
 public:
  explicit GraphWriter(Graph& graph) : graph_(graph) {}
  virtual ~GraphWriter() = default;

  const Graph& graph() const { return graph_; }
  const TensorInfo& info(ValueId value) const { return graph_.info(value); }
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& error) { status_.Update(error); }

  // The dimension with this name, declared on first use.
  Dim Symbol(std::string_view name);
  ValueId Input(std::string name, DataType type, std::optional<Dims> dims);
  ValueId Constant(Tensor tensor, std::string name = "");
  void Output(std::string name, ValueId value);
  void Rename(ValueId value, std::string name) { graph_.values[value].name = std::move(name); }

  // Applies to the nodes added from now on.
  void set_origin(Origin origin) { origin_ = std::move(origin); }

  // Adds a node of a registered operator and returns its output.
  ValueId Add(std::string_view op_type, std::vector<ValueId> inputs, Attributes attributes = {});
  std::vector<ValueId> AddMany(std::string_view op_type, std::vector<ValueId> inputs,
                               Attributes attributes, size_t output_count);
  // Adds a node whose operator is already made: a copy of another node's on new inputs, or one
  // that is private to a backend. Its `outputs` and `origin` are overwritten.
  std::vector<ValueId> AddNode(Node node, size_t output_count = 1);

 protected:
  // Called with each node once it is the last of the graph.
  virtual void OnNodeAdded(Node& /*node*/) {}

  Graph& graph_;

 private:
  std::vector<ValueId> AddValues(std::vector<TensorInfo> infos);

  Origin origin_;
  absl::Status status_;
};

}  // namespace sennit

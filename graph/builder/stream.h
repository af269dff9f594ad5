// The state of a network while its layers are written into a graph. Internal to the builder.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/builder/layer.h"
#include "graph/core/graph_writer.h"

namespace sennit::builder {

class Stream {
 public:
  using Emit = std::function<absl::Status(Stream&)>;

  // A layer of one step, which is named after `kind` unless the user names it.
  static Layer MakeLayer(std::string kind, Emit emit);
  // A layer that takes the current tensor and returns the next.
  static Layer MakeUnary(std::string kind,
                         std::function<absl::StatusOr<ValueId>(Stream&, ValueId)> transform);

  explicit Stream(Graph& graph) : writer_(graph) {}

  absl::Status Append(const Layer& layer);
  // Appends `layer` with "<scope>/" before the names of its steps.
  absl::Status AppendInScope(const Layer& layer, const std::string& scope);
  // Appends each branch to the current tensor or to its own part, and returns their results.
  absl::StatusOr<std::vector<ValueId>> AppendBranches(std::span<const Layer> branches);

  // Appends a branch to `start`. Its target hints end with it.
  absl::Status AppendBranch(const Layer& branch, std::vector<ValueId> start);

  // Fails before the first input.
  absl::StatusOr<std::vector<ValueId>> Parts() const;
  // Also fails if there are several parts.
  absl::StatusOr<ValueId> Current() const;
  void set_current(std::vector<ValueId> values) { current_ = std::move(values); }
  void set_target(Target target) { target_ = target; }

  // These belong to the layer being emitted. `role` tells apart its several nodes or constants.
  ValueId AddNode(std::string_view op_type, std::vector<ValueId> inputs, Attributes attributes = {},
                  std::string_view role = "");
  std::vector<ValueId> AddNodeOfParts(std::string_view op_type, std::vector<ValueId> inputs,
                                      Attributes attributes, size_t parts);
  ValueId AddConstant(std::string_view role, Tensor tensor);

  absl::Status AddInput(const std::string& name, DataType type, Dims row);
  absl::Status AddOutput(const std::string& name, ValueId value);

  // The extents after the batch axis, which must be numbers.
  absl::StatusOr<Shape> RowShape(ValueId value) const;
  GraphWriter& writer() { return writer_; }
  const GraphWriter& writer() const { return writer_; }

 private:
  absl::Status AppendStep(const Layer::Step& step);
  absl::Status ClaimPortName(const std::string& name);
  // Attributes the nodes that follow to the current layer, and returns the name they get.
  std::string SetOrigin(std::string_view role = "");

  GraphWriter writer_;
  // One tensor, or the parts of a split or of a vision operator's result.
  std::vector<ValueId> current_;
  Target target_ = Target::kAny;
  std::string scope_;
  std::string layer_name_;
  std::map<std::string, int> kind_counts_;
  std::set<std::string> layer_names_;
  std::set<std::string> port_names_;
};

}  // namespace sennit::builder

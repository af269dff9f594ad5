#include "graph/builder/stream.h"

#include <utility>

namespace sennit::builder {

Layer Stream::MakeLayer(std::string kind, Emit emit) {
  Layer layer;
  layer.steps_.push_back({.kind = std::move(kind), .emit = std::move(emit)});
  return layer;
}

Layer Stream::MakeUnary(std::string kind,
                        std::function<absl::StatusOr<ValueId>(Stream&, ValueId)> transform) {
  return MakeLayer(std::move(kind), [transform = std::move(transform)](Stream& stream) {
    SENNIT_ASSIGN_OR_RETURN(const ValueId input, stream.Current());
    SENNIT_ASSIGN_OR_RETURN(const ValueId output, transform(stream, input));
    stream.set_current({output});
    return absl::OkStatus();
  });
}

absl::Status Stream::Append(const Layer& layer) {
  for (const Layer::Step& step : layer.steps_) SENNIT_RETURN_IF_ERROR(AppendStep(step));
  return absl::OkStatus();
}

absl::Status Stream::AppendStep(const Layer::Step& step) {
  if (step.kind.empty()) return step.emit(*this);
  const std::string numbered = absl::StrFormat("%s_%d", step.kind, ++kind_counts_[step.kind]);
  const std::string name = scope_ + (step.name.empty() ? numbered : step.name);
  if (!layer_names_.insert(name).second) return Invalid("two layers are named '%s'", name);

  const std::string enclosing = std::exchange(layer_name_, name);
  SetOrigin();
  absl::Status status = step.emit(*this);
  status.Update(writer_.status());
  layer_name_ = enclosing;
  return WithContext(status, absl::StrFormat("layer '%s'", name));
}

absl::Status Stream::AppendInScope(const Layer& layer, const std::string& scope) {
  const std::string enclosing = std::exchange(scope_, scope_ + scope + "/");
  absl::Status status = Append(layer);
  scope_ = enclosing;
  return status;
}

absl::StatusOr<std::vector<ValueId>> Stream::AppendBranches(std::span<const Layer> branches) {
  if (branches.size() < 2) return Invalid("expected at least 2 branches, got %d", branches.size());
  const std::vector<ValueId> inputs = current_;
  const bool split = inputs.size() > 1;
  if (split && inputs.size() != branches.size()) {
    return Invalid("expected a branch for each of %d parts, got %d", inputs.size(),
                   branches.size());
  }
  std::vector<ValueId> results;
  for (size_t i = 0; i < branches.size(); ++i) {
    std::vector<ValueId> start;
    if (!inputs.empty()) start.push_back(inputs[split ? i : 0]);
    SENNIT_RETURN_IF_ERROR(AppendBranch(branches[i], std::move(start)));
    SENNIT_ASSIGN_OR_RETURN(results.emplace_back(), Current());
  }
  return results;
}

absl::Status Stream::AppendBranch(const Layer& branch, std::vector<ValueId> start) {
  const Target target = target_;
  current_ = std::move(start);
  absl::Status status = Append(branch);
  target_ = target;
  return status;
}

absl::StatusOr<std::vector<ValueId>> Stream::Parts() const {
  if (current_.empty()) return Invalid("a network must start with an Input");
  return current_;
}

absl::StatusOr<ValueId> Stream::Current() const {
  SENNIT_ASSIGN_OR_RETURN(const std::vector<ValueId> parts, Parts());
  if (parts.size() == 1) return parts.front();
  return Invalid(
      "a Split or a layer with %d outputs must be followed by a Concat or an Add, or by a Select "
      "or Outputs",
      parts.size());
}

std::string Stream::SetOrigin(std::string_view role) {
  std::string name = role.empty() ? layer_name_ : absl::StrFormat("%s.%s", layer_name_, role);
  writer_.set_origin({.names = {name}, .target = target_});
  return name;
}

ValueId Stream::AddNode(std::string_view op_type, std::vector<ValueId> inputs,
                        Attributes attributes, std::string_view role) {
  std::string name = SetOrigin(role);
  const ValueId output = writer_.Add(op_type, std::move(inputs), std::move(attributes));
  writer_.Rename(output, std::move(name));
  return output;
}

std::vector<ValueId> Stream::AddNodeOfParts(std::string_view op_type, std::vector<ValueId> inputs,
                                            Attributes attributes, size_t parts) {
  SetOrigin();
  return writer_.AddMany(op_type, std::move(inputs), std::move(attributes), parts);
}

ValueId Stream::AddConstant(std::string_view role, Tensor tensor) {
  return writer_.Constant(std::move(tensor), absl::StrFormat("%s.%s", layer_name_, role));
}

absl::Status Stream::ClaimPortName(const std::string& name) {
  if (name.empty()) return Invalid("an input or output needs a name");
  if (!port_names_.insert(name).second) {
    return Invalid("two inputs or outputs are named '%s'", name);
  }
  return absl::OkStatus();
}

absl::Status Stream::AddInput(const std::string& name, DataType type, Dims row) {
  SENNIT_RETURN_IF_ERROR(ClaimPortName(name));
  row.insert(row.begin(), writer_.Symbol("batch"));
  current_ = {writer_.Input(name, type, std::move(row))};
  return absl::OkStatus();
}

absl::Status Stream::AddOutput(const std::string& name, ValueId value) {
  SENNIT_RETURN_IF_ERROR(ClaimPortName(name));
  writer_.Output(name, value);
  return absl::OkStatus();
}

absl::StatusOr<Shape> Stream::RowShape(ValueId value) const {
  const Dims dims = writer_.info(value).dims.value_or(Dims{});
  std::optional<Shape> shape = dims.empty() ? std::nullopt : ToShape(std::span(dims).subspan(1));
  if (!shape) return Invalid("expected fixed extents after the batch axis, got %s", ToString(dims));
  return *std::move(shape);
}

}  // namespace sennit::builder

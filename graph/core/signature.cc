#include "graph/core/signature.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "graph/core/graph.h"

namespace sennit {
namespace {

std::vector<TensorSpec> SpecsOf(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<TensorSpec> specs;
  for (const Port& port : ports) {
    const TensorInfo& info = graph.info(port.value);
    specs.push_back({port.name, info.type, info.dims});
  }
  return specs;
}

std::string QuotedNames(const std::vector<TensorSpec>& specs) {
  return absl::StrJoin(specs, ", ", [](std::string* text, const TensorSpec& spec) {
    absl::StrAppendFormat(text, "'%s'", spec.name);
  });
}

bool Fits(const Shape& shape, const Dims& dims) {
  return std::ranges::equal(shape, dims, [](Dim a, Dim b) { return !Conflict(a, b); });
}

}  // namespace

Signature Signature::Of(const Graph& graph) {
  return {SpecsOf(graph, graph.inputs), SpecsOf(graph, graph.outputs), graph.symbols};
}

absl::StatusOr<std::vector<Tensor>> Signature::OrderInputs(std::vector<NamedTensor> tensors) const {
  std::vector<Tensor> ordered(inputs.size());
  for (auto& [name, tensor] : tensors) {
    const auto spec = std::ranges::find(inputs, name, &TensorSpec::name);
    if (spec == inputs.end()) {
      return Invalid("unknown input '%s': expected %s", name,
                     inputs.empty() ? "no inputs" : QuotedNames(inputs));
    }
    Tensor& place = ordered[spec - inputs.begin()];
    if (place) return Invalid("input '%s' is given twice", name);
    place = std::move(tensor);
  }
  SENNIT_RETURN_IF_ERROR(CheckInputs(ordered));
  return ordered;
}

absl::Status Signature::CheckInputs(std::span<const Tensor> tensors) const {
  if (tensors.size() != inputs.size()) {
    return Invalid("expected %d inputs (%s), got %d", inputs.size(), QuotedNames(inputs),
                   tensors.size());
  }
  struct Binding {
    const TensorSpec* source = nullptr;
    int64_t extent = 0;
  };
  std::array<Binding, Dim::kMaxSymbols> bindings;

  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorSpec& spec = inputs[i];
    const Tensor& tensor = tensors[i];
    if (!tensor)
      return Invalid("input '%s' is missing: expected %s", spec.name, QuotedNames(inputs));
    if (tensor.type() != spec.type) {
      return Invalid("input '%s': expected type %s, got %s", spec.name, ToString(spec.type),
                     ToString(tensor.type()));
    }
    if (!spec.dims) continue;
    const auto wrong_shape = [&](std::string_view reason) {
      return Invalid("input '%s': expected shape %s%s, got %s", spec.name,
                     ToString(*spec.dims, symbols), reason, ToString(tensor.shape()));
    };
    if (!Fits(tensor.shape(), *spec.dims)) return wrong_shape("");
    for (size_t axis = 0; axis < tensor.rank(); ++axis) {
      const std::optional<size_t> symbol = (*spec.dims)[axis].symbol();
      if (!symbol) continue;
      Binding& binding = bindings[*symbol];
      if (binding.source == nullptr) binding = {&spec, tensor.shape()[axis]};
      if (binding.extent != tensor.shape()[axis]) {
        return wrong_shape(absl::StrFormat(" with %s = %d as in input '%s'",
                                           ToString((*spec.dims)[axis], symbols), binding.extent,
                                           binding.source->name));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace sennit

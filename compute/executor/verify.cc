#include "compute/executor/verify.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compute/executor/executable.h"
#include "compute/reference/reference_backend.h"

namespace sennit {
namespace {

constexpr double kFloatTolerance = 1e-3;
constexpr double kHalfTolerance = 2e-2;
constexpr double kQuantisedTolerance = 0.1;

double AllowedError(DataType type, const std::vector<double>& expected, double tolerance) {
  // Other integers are indices and counts.
  const bool is_quantised = tolerance == kQuantisedTolerance && type != DataType::kInt64;
  if (!kFloatTypes.contains(type) && !is_quantised) return 0;
  double largest = 0;
  for (const double x : expected) {
    if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
  }
  return tolerance * largest;
}

Shape ElementPosition(const Shape& shape, int64_t offset) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) {
    position[axis] = offset % shape[axis];
  }
  return position;
}

// In words; empty if there is none.
std::string Discrepancy(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual == expected) return "";
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return absl::StrFormat("is %s %s, but %s %s in the plain run", ToString(actual.type()),
                           ToString(actual.shape()), ToString(expected.type()),
                           ToString(expected.shape()));
  }
  const std::vector<double> got = ToVector<double>(actual);
  const std::vector<double> want = ToVector<double>(expected);
  const double allowed = AllowedError(expected.type(), want, tolerance);
  for (size_t i = 0; i < want.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i])) ||
        std::abs(got[i] - want[i]) <= allowed) {
      continue;
    }
    return absl::StrFormat("is %.9g at %s, but %.9g in the plain run (%.3g allowed)", got[i],
                           ToString(ElementPosition(expected.shape(), static_cast<int64_t>(i))),
                           want[i], allowed);
  }
  return "";
}

absl::StatusOr<std::vector<Tensor>> RunOnce(Graph graph, std::shared_ptr<Backend> backend,
                                            std::span<const Tensor> inputs,
                                            const ExecutionOptions& options = {}) {
  SENNIT_ASSIGN_OR_RETURN(const auto executable,
                          Executable::Create(std::move(graph), std::move(backend), options));
  return executable->Run(inputs);
}

absl::StatusOr<std::vector<Tensor>> RunPlain(Graph graph, std::span<const Tensor> inputs) {
  auto outputs = RunOnce(std::move(graph), std::make_shared<reference::ReferenceBackend>(), inputs);
  if (!outputs.ok()) return WithContext(outputs.status(), "the plain run");
  return outputs;
}

// The computed values by name; `kNoValue` where a name is ambiguous.
std::map<std::string_view, ValueId> ComputedValues(const Graph& graph) {
  std::map<std::string_view, ValueId> values = {{"", kNoValue}};
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) {
      const auto [entry, is_new] = values.try_emplace(graph.values[output].name, output);
      if (!is_new) entry->second = kNoValue;
    }
  }
  return values;
}

// Runs both graphs again with every value that they share as an output, which a backend must give
// in ONNX's layout whatever it uses inside. Passes keep the names of the values that survive.
absl::Status CompareNodes(const Graph& plain, const Graph& optimised,
                          const std::shared_ptr<Backend>& backend, std::span<const Tensor> inputs,
                          const ExecutionOptions& options) {
  const std::map<std::string_view, ValueId> originals = ComputedValues(plain);
  Graph tapped_plain = plain;
  Graph tapped = optimised;
  tapped_plain.outputs.clear();
  tapped.outputs.clear();
  std::vector<const Node*> producers;
  for (const Node& node : optimised.nodes) {
    for (const ValueId output : node.outputs) {
      const std::string& name = optimised.values[output].name;
      const auto original = originals.find(name);
      if (original == originals.end() || original->second == kNoValue) continue;
      tapped_plain.outputs.push_back({name, original->second});
      tapped.outputs.push_back({name, output});
      producers.push_back(&node);
    }
  }
  SENNIT_ASSIGN_OR_RETURN(const auto expected, RunPlain(std::move(tapped_plain), inputs));
  SENNIT_ASSIGN_OR_RETURN(const auto actual, RunOnce(tapped, backend, inputs, options));
  const double tolerance = VerifyTolerance(plain, options);
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string discrepancy = Discrepancy(actual[i], expected[i], tolerance);
    if (discrepancy.empty()) continue;
    return absl::InternalError(absl::StrFormat("%s is the first that differs: '%s' %s",
                                               Describe(*producers[i]), tapped.outputs[i].name,
                                               discrepancy));
  }
  return absl::OkStatus();
}

}  // namespace

double VerifyTolerance(const Graph& plain, const ExecutionOptions& options) {
  double tolerance = options.precision == Precision::kF32 ? kFloatTolerance : kHalfTolerance;
  for (const Node& node : plain.nodes) {
    if (node.op_type().ends_with("QuantizeLinear") ||
        node.op_type().find("QLinear") != std::string_view::npos) {
      return kQuantisedTolerance;
    }
    const DataType type = plain.info(node.outputs[0]).type;
    if (kFloatTypes.contains(type) && ElementSize(type) == 2) tolerance = kHalfTolerance;
  }
  return tolerance;
}

absl::Status Verify(const Graph& plain, const Graph& optimised,
                    const std::shared_ptr<Backend>& backend, std::span<const Tensor> inputs,
                    std::span<const Tensor> outputs, const ExecutionOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const std::vector<Tensor> expected, RunPlain(plain, inputs));
  const double tolerance = VerifyTolerance(plain, options);
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string discrepancy = Discrepancy(outputs[i], expected[i], tolerance);
    if (discrepancy.empty()) continue;
    SENNIT_RETURN_IF_ERROR(CompareNodes(plain, optimised, backend, inputs, options));
    return absl::InternalError(
        absl::StrFormat("output '%s' %s; no node differs when every intermediate value is kept",
                        plain.outputs[i].name, discrepancy));
  }
  return absl::OkStatus();
}

}  // namespace sennit

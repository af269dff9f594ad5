#include "compute/opencl/tuning/workload.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "compute/opencl/tuning/test_rig.h"
#include "graph/core/cost.h"

namespace sennit::opencl {
namespace {

std::vector<Port> PortsFor(const Graph& graph, const std::set<ValueId>& values) {
  std::vector<Port> ports;
  ports.reserve(values.size());
  for (const ValueId value : values) ports.push_back({graph.values[value].name, value});
  return ports;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> MadeUpInputs(const Graph& graph, int64_t batch,
                                                 int64_t length) {
  const std::vector<TensorInfo> nominal = NominalInputs(graph);
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < nominal.size(); ++i) {
    const TensorInfo& declared = graph.info(graph.inputs[i].value);
    std::optional<Shape> shape = nominal[i].shape();
    if (!shape || declared.type == DataType::kBytes) {
      return Invalid("cannot make up input '%s'", graph.inputs[i].name);
    }
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      if (!(*declared.dims)[axis].is_number())
        (*shape)[axis] = (*shape)[axis] == 1 ? batch : length;
    }
    SENNIT_ASSIGN_OR_RETURN(inputs.emplace_back(), SeededTensor(declared.type, *shape));
  }
  return inputs;
}

absl::StatusOr<Workload> Workload::Create(const Graph& model, std::vector<Tensor> inputs,
                                          const Backend& backend) {
  Workload workload{model, std::move(inputs)};
  Graph& graph = workload.graph;
  graph.nodes.clear();
  std::set<ValueId> from_host;
  std::set<ValueId> to_host;
  for (const Node& node : model.nodes) {
    const absl::Status support = backend.Supports(model, node);
    if (support.ok()) {
      graph.nodes.push_back(node);
      continue;
    }
    workload.skipped.push_back(WithContext(support, Describe(node)));
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && !model.info(input).constant && !from_host.contains(input)) {
        to_host.insert(input);
      }
    }
    from_host.insert(node.outputs.begin(), node.outputs.end());
  }
  if (workload.skipped.empty()) return workload;

  Graph tapped = model;
  tapped.outputs = PortsFor(model, from_host);
  graph.inputs.insert(graph.inputs.end(), tapped.outputs.begin(), tapped.outputs.end());
  std::ranges::copy(PortsFor(model, to_host), std::back_inserter(graph.outputs));
  SENNIT_ASSIGN_OR_RETURN(const auto host, CreateBackend("cpu"));
  SENNIT_ASSIGN_OR_RETURN(const auto executable, Executable::Create(std::move(tapped), host));
  SENNIT_ASSIGN_OR_RETURN(const std::vector<Tensor> results, executable->Run(workload.inputs));
  workload.inputs.insert(workload.inputs.end(), results.begin(), results.end());
  return workload;
}

void Workload::Specialise(std::shared_ptr<Backend> backend, const ExecutionOptions& options) const {
  const auto executable = Executable::Create(graph, std::move(backend), options);
  const auto refuse = [](size_t, size_t) { return absl::CancelledError(); };
  if (executable.ok()) (*executable)->Run(inputs, {.admit = refuse}).IgnoreError();
}

absl::StatusOr<double> Workload::Seconds(const Executable& executable, double duration) const {
  SENNIT_RETURN_IF_ERROR(executable.Run(inputs).status());
  std::vector<double> times;
  for (double spent = 0; spent < duration || times.size() < 3; spent += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    SENNIT_RETURN_IF_ERROR(executable.Run(inputs).status());
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace sennit::opencl

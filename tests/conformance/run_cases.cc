// The engine behind a pipe, so that Python tests can run thousands of models in one process.
// runner.py is the other end.
//
//   load BACKEND THREADS OPTIMISE PATH   ->  ok OP_TYPE...
//   run COUNT, then that many tensors    ->  ok COUNT, then that many tensors
//   device                               ->  ok DEVICE_FLOPS FLOPS PARTITIONS KERNELS_RUN PROGRAMS
//
// With the backend "opencl", a model is cut as a server cuts it, and the CPU runs the rest.
// A tensor is a line "ONNX_TYPE EXTENT..." and then its bytes; for strings, a line with the
// number of bytes comes between. Either reply may instead be "error CODE MESSAGE".
#include <iostream>
#include <map>
#include <sstream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compute/executor/executable.h"
#include "compute/opencl/opencl_backend.h"
#include "compute/reference/reference_backend.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"
#include "scheduler/partition/partitioner.h"

namespace sennit {
namespace {

absl::StatusOr<Tensor> ReadTensor() {
  std::string line;
  std::getline(std::cin, line);
  std::istringstream words(line);
  int type = 0;
  words >> type;
  Shape shape;
  for (int64_t extent = 0; words >> extent;) shape.push_back(extent);
  if (static_cast<DataType>(type) == DataType::kBytes) {
    std::getline(std::cin, line);
    std::string raw(std::stoul(line), '\0');
    std::cin.read(raw.data(), std::ssize(raw));
    return Tensor::FromBytes(DataType::kBytes, shape, std::as_bytes(std::span(raw)));
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(static_cast<DataType>(type), shape));
  std::cin.read(reinterpret_cast<char*>(tensor.bytes().data()), tensor.bytes().size());
  return tensor;
}

void WriteTensor(const Tensor& tensor) {
  std::cout << static_cast<int>(tensor.type()) << ' ' << absl::StrJoin(tensor.shape(), " ") << '\n';
  std::cout.write(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
}

class Session {
 public:
  absl::Status Load(std::istream& words) {
    std::string backend_name;
    bool optimise = false;
    std::string path;
    std::getline(words >> backend_name >> threads_ >> optimise >> std::ws, path);
    stages_.clear();
    tally_ = {};

    SENNIT_ASSIGN_OR_RETURN(Graph graph, ImportOnnxFile(path));
    if (optimise) SENNIT_RETURN_IF_ERROR(Optimise(graph, reference::ReferenceEvaluator()));
    // A worker gets its graph this way.
    SENNIT_ASSIGN_OR_RETURN(const std::string prepared, ExportOnnx(graph));
    SENNIT_ASSIGN_OR_RETURN(graph, ImportOnnx(prepared));
    std::string reply = "ok";
    for (const Node& node : graph.nodes) reply.append(" ").append(node.op_type());
    whole_ = {};
    for (const Port& port : graph.inputs) whole_.inputs.push_back(port.value);
    for (const Port& port : graph.outputs) whole_.outputs.push_back(port.value);
    SENNIT_RETURN_IF_ERROR(backend_name == kDeviceBackend
                               ? AddMixedStages(graph)
                               : AddStage(std::move(graph), whole_, backend_name));
    std::cout << reply << '\n';
    return absl::OkStatus();
  }

  absl::Status Run(std::istream& words) {
    size_t count = 0;
    words >> count;
    std::map<ValueId, Tensor> known;
    for (size_t i = 0; i < count; ++i) {
      SENNIT_ASSIGN_OR_RETURN(known[whole_.inputs.at(i)], ReadTensor());
    }
    for (const Stage& stage : stages_) SENNIT_RETURN_IF_ERROR(RunStage(stage, known));
    std::cout << "ok " << whole_.outputs.size() << '\n';
    for (const ValueId output : whole_.outputs) WriteTensor(known.at(output));
    return absl::OkStatus();
  }

  absl::Status DescribeDeviceUse() {
    SENNIT_ASSIGN_OR_RETURN(const auto backend, BackendNamed(std::string(kDeviceBackend)));
    std::cout << absl::StrFormat(
        "ok %.0f %.0f %d %d %d\n", tally_.device_flops, tally_.flops, stages_.size(),
        tally_.kernels_run,
        static_cast<const opencl::OpenClBackend&>(*backend).device().programs().size());
    return absl::OkStatus();
  }

 private:
  struct Stage {
    Partition partition;
    std::unique_ptr<Executable> executable;
    bool on_device = false;
  };
  // Of the model that is loaded.
  struct Tally {
    double flops = 0;
    double device_flops = 0;
    int kernels_run = 0;
  };

  // Kept from one model to the next, and a device's programs with it.
  absl::StatusOr<std::shared_ptr<Backend>> BackendNamed(const std::string& name) {
    std::shared_ptr<Backend>& backend = backends_[name];
    if (!backend) {
      SENNIT_ASSIGN_OR_RETURN(backend, CreateBackend(name));
    }
    return backend;
  }

  absl::Status AddStage(Graph graph, const Partition& partition, const std::string& name) {
    SENNIT_ASSIGN_OR_RETURN(const auto backend, BackendNamed(name));
    SENNIT_ASSIGN_OR_RETURN(auto executable, Executable::Create(std::move(graph), backend));
    stages_.push_back({partition, std::move(executable), name == kDeviceBackend});
    return absl::OkStatus();
  }

  absl::Status AddMixedStages(const Graph& graph) {
    std::vector<BackendSupport> table = {{std::string(kDeviceBackend)}, {"cpu"}};
    for (BackendSupport& support : table) {
      SENNIT_ASSIGN_OR_RETURN(const auto backend, BackendNamed(support.backend));
      for (const Node& node : graph.nodes) {
        support.refusals.emplace_back(backend->Supports(graph, node).message());
      }
    }
    const GraphCost cost = NominalCost(graph);
    SENNIT_ASSIGN_OR_RETURN(const auto plan, PartitionGraph(graph, cost, table, 0));
    for (const PlannedPartition& planned : plan) {
      SENNIT_RETURN_IF_ERROR(
          AddStage(ExtractPartition(graph, planned.partition), planned.partition, planned.backend));
      for (const int32_t node : planned.partition.nodes) {
        tally_.flops += cost.node_flops[node];
        if (stages_.back().on_device) tally_.device_flops += cost.node_flops[node];
      }
    }
    return absl::OkStatus();
  }

  absl::Status RunStage(const Stage& stage, std::map<ValueId, Tensor>& known) {
    std::vector<Tensor> inputs;
    for (const ValueId value : stage.partition.inputs) inputs.push_back(known.at(value));
    const ThreadPool::Grant grant(pool_, threads_);
    RunOptions options{.pool = &pool_};
    if (stage.on_device) options.observer = [&](const StepReport&) { ++tally_.kernels_run; };
    SENNIT_ASSIGN_OR_RETURN(const auto outputs, stage.executable->Run(inputs, options));
    for (size_t i = 0; i < outputs.size(); ++i) known[stage.partition.outputs[i]] = outputs[i];
    return absl::OkStatus();
  }

  ThreadPool pool_{4};
  int threads_ = 1;
  std::map<std::string, std::shared_ptr<Backend>> backends_;
  // Only the model's inputs and outputs.
  Partition whole_;
  std::vector<Stage> stages_;
  Tally tally_;
};

}  // namespace
}  // namespace sennit

int main() {
  sennit::Session session;
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    const absl::Status status = command == "load"  ? session.Load(words)
                                : command == "run" ? session.Run(words)
                                                   : session.DescribeDeviceUse();
    if (status.ok()) continue;
    std::cout << "error " << absl::StatusCodeToString(status.code()) << ' '
              << absl::StrReplaceAll(status.message(), {{"\n", " "}}) << '\n';
  }
}

#include "tests/scheduler/fixtures.h"

#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <numeric>
#include <thread>

#include "compute/reference/reference_backend.h"
#include "graph/onnx/export.h"
#include "scheduler/prepare/preparer.h"

namespace sennit::test {
namespace {

constexpr const char* kSwitchFolderVariable = "SENNIT_TEST_SWITCHES";

std::filesystem::path SwitchFile(const std::string& name) {
  const char* folder = std::getenv(kSwitchFolderVariable);
  if (folder == nullptr) std::abort();
  return std::filesystem::path(folder) / name;
}

void WaitForGate() {
  Switches::Set("waiting", true);
  Eventually([] { return Switches::IsOn("gate"); });
  Switches::Set("waiting", false);
}

void StallIfAsked(const std::string& phase) {
  if (std::filesystem::remove(SwitchFile("freeze " + phase))) std::raise(SIGSTOP);
  if (Switches::IsOn("hold " + phase)) WaitForGate();
}

class FaultyKernel final : public Kernel {
 public:
  explicit FaultyKernel(std::unique_ptr<Kernel> inner) : inner_(std::move(inner)) {
    traits_ = inner_->traits();
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float order = args.input<float>(0)[0];
    if (order == kCrash) std::abort();
    if (order == kGetKilled) std::raise(SIGKILL);
    if (order == kWaitForGate) WaitForGate();
    return inner_->Run(args);
  }

 private:
  std::unique_ptr<Kernel> inner_;
};

class TestBackend final : public HostBackend {
 public:
  explicit TestBackend(std::string_view name) : name_(name) {}

  std::string_view name() const override { return name_; }

  absl::Status Supports(const Graph& /*graph*/, const Node& node) const override {
    if (name_ == "partial" && node.op_type() == "Tanh") return Unsupported("there is no Tanh here");
    return reference::Supports(node);
  }

  absl::Status Lower(Graph& graph, const ExecutionOptions& /*options*/) const override {
    if (name_ == "faulty") StallIfAsked("load");
    if (name_ == "faulty" && Switches::IsOn("crash load")) std::abort();
    for (const Node& node : graph.nodes) {
      if (name_ == "faulty" && node.op_type() == "Abs") std::abort();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(
      const KernelRequest& request) const override {
    SENNIT_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, reference::CreateKernel(request));
    if (name_ != "faulty" || request.node.op_type() != "Neg") return kernel;
    return std::make_unique<FaultyKernel>(std::move(kernel));
  }

 private:
  std::string name_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Backend>> CreateTestBackend(std::string_view name,
                                                           const BackendOptions& options) {
  if (name == "faulty" && Switches::IsOn("broken")) return Invalid("the backend is broken");
  if (name == "faulty") StallIfAsked("start");
  if (name == "faulty" || name == "partial") return std::make_shared<TestBackend>(name);
  return CreateBackend(name, options);
}

Switches::Switches() { setenv(kSwitchFolderVariable, folder_.path().c_str(), 1); }

void Switches::Set(const std::string& name, bool on) {
  std::filesystem::remove(SwitchFile(name));
  if (on) std::ofstream(SwitchFile(name)) << "on";
}

bool Switches::IsOn(const std::string& name) { return exists(SwitchFile(name)); }

Graph Chain(const std::vector<std::string>& op_types) {
  Graph graph;
  GraphWriter writer(graph);
  ValueId value = writer.Input("x", DataType::kFloat32, Dims{writer.Symbol("n"), 4});
  for (const std::string& op_type : op_types) {
    writer.set_origin({.names = {op_type + std::to_string(graph.nodes.size())}});
    value = writer.Add(op_type, {value});
  }
  writer.Output("y", value);
  EXPECT_EQ(writer.status(), absl::OkStatus());
  return graph;
}

Tensor Rows(int64_t rows, float value) {
  return Tensor::Of({rows, 4}, std::vector<float>(rows * 4, value));
}

std::filesystem::path Save(const Graph& graph, std::filesystem::path path) {
  EXPECT_EQ(ExportOnnxFiles(graph, path), absl::OkStatus());
  return path;
}

PreparedModel Prepared(const Graph& graph) {
  const ScratchFolder folder;
  const auto preparer = Preparer::Create({.cache_dir = folder.path() / "prepared"}).value();
  return preparer->Prepare(Save(graph, folder.path() / "model.onnx"), {}).value();
}

Partition Whole(const PreparedModel& model) {
  const Graph graph = model.Import().value();
  Partition partition{.nodes = std::vector<int32_t>(graph.nodes.size()),
                      .inputs = {graph.inputs[0].value},
                      .outputs = {graph.outputs[0].value}};
  std::iota(partition.nodes.begin(), partition.nodes.end(), 0);
  return partition;
}

bool Eventually(const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace sennit::test

// The test program is also the worker and the prepare child, as the `sennit` program is.
int main(int argc, char** argv) {
  const std::string role = argc > 1 ? argv[1] : "";
  const rlimit no_core_dumps{};
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  if (role == "worker") return sennit::LocalWorkerMain(sennit::test::CreateTestBackend).raw_code();
  if (role == "prepare") return sennit::PrepareMain().raw_code();
  if (role == "crash") std::abort();
  if (role == "hang") return pause();
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}

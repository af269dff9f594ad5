// `sennit run`: the server's path for a model, with the workers inside this process.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <utility>

#include "compute/executor/verify.h"
#include "compute/reference/reference_backend.h"
#include "graph/core/status.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"
#include "scheduler/devices.h"
#include "scheduler/scheduler.h"
#include "scheduler/worker/entry_points.h"
#include "server/cli/commands.h"
#include "server/cli/profile.h"
#include "server/log.h"
#include "server/repository/layout.h"

namespace sennit::cli {
namespace {

class DeviceWarnings final : public Observer {
 public:
  void OnNoDevice(const absl::Status& cause) override {
    if (!absl::IsNotFound(cause)) Warn(cause);
  }
  void OnModelLeftDevice(std::string_view /*model*/, const absl::Status& cause) override {
    Warn(cause);
  }

 private:
  static void Warn(const absl::Status& cause) {
    absl::FPrintF(stderr, "sennit: going on without an OpenCL device: %s\n",
                  server::Printable(std::string(cause.message())));
  }
};

absl::StatusOr<std::vector<std::string>> LabelsFor(const RunFileOptions& options) {
  if (!options.labels.empty()) return server::ReadLabels(options.labels);
  const std::filesystem::path folder = options.file.parent_path();
  const bool is_version = server::ParseVersion(folder.filename().string()).has_value();
  return server::FindLabels(folder, is_version ? folder.parent_path() : folder);
}

absl::StatusOr<InferRequest> MakeRequest(const Signature& signature, const InputOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(std::vector<NamedTensor> named,
                          options.files.empty() ? RandomInputs(signature.inputs)
                                                : ReadInputs(signature.inputs, options));
  InferRequest request;
  SENNIT_ASSIGN_OR_RETURN(request.inputs, signature.OrderInputs(std::move(named)));
  return request;
}

// Finding the node that differs takes a backend that runs the whole model.
absl::StatusOr<std::shared_ptr<Backend>> BackendOfWhole(const Model& model,
                                                        const RunFileOptions& options) {
  const std::vector<PartitionInfo> partitions = model.partitions();
  const std::vector<int>& numbers = options.devices.numbers;
  std::string name = partitions.size() == 1 ? partitions.front().backend : "cpu";
  if (name == "opencl" && !numbers.empty()) name += ":" + std::to_string(numbers.front());
  return CreateBackend(name, {.tuning_dir = options.devices.tuning_dir});
}

absl::Status VerifyResult(const Model& model, const InferRequest& request,
                          const InferResult& result, const RunFileOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const Graph plain, ImportOnnxFile(options.file));
  Graph optimised = plain;
  SENNIT_RETURN_IF_ERROR(
      Optimise(optimised, reference::ReferenceEvaluator(), options.model.disabled_passes));
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Backend> backend, BackendOfWhole(model, options));
  SENNIT_RETURN_IF_ERROR(
      Verify(plain, optimised, backend, request.inputs, result.outputs, options.model.execution));
  absl::PrintF("verified: every output is within %g of the plain run's\n",
               VerifyTolerance(plain, options.model.execution));
  return absl::OkStatus();
}

absl::Status RunAndShow(Model& model, const InferRequest& request, const RunFileOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const std::vector<std::string> labels, LabelsFor(options));
  absl::StatusOr<InferResult> answer = model.InferAndWait(request);
  if (!answer.ok() && options.inputs.files.empty() && !request.inputs.empty()) {
    return Error(answer.status().code(), "%s; the inputs were made up, so try --input",
                 answer.status().message());
  }
  SENNIT_ASSIGN_OR_RETURN(const InferResult result, std::move(answer));
  std::vector<NamedTensor> outputs;
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    outputs.push_back({model.signature().outputs[i].name, result.outputs[i]});
  }
  SENNIT_RETURN_IF_ERROR(ShowOutputs(outputs, labels, options.outputs));
  return options.verify ? VerifyResult(model, request, result, options) : absl::OkStatus();
}

using Milliseconds = std::chrono::duration<double, std::milli>;

double MedianOf(std::vector<Milliseconds> times) {
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]).count() / 2;
}

// The first figure is what a call into an inference library would take.
absl::StatusOr<std::string> TimeRuns(Model& model, const InferRequest& request, int runs) {
  std::vector<Milliseconds> compute;
  std::vector<Milliseconds> total;
  for (int run = 0; run < runs; ++run) {
    SENNIT_ASSIGN_OR_RETURN(const InferResult result, model.InferAndWait(request));
    compute.emplace_back(result.timings.compute);
    total.emplace_back(result.timings.total);
  }
  const auto [least, most] = std::ranges::minmax(compute);
  return absl::StrFormat("median %.4f ms (min %.4f, max %.4f; %.4f with the scheduler)",
                         MedianOf(compute), least.count(), most.count(), MedianOf(total));
}

// Unlike `getrusage`, this leaves out the memory of the process that started this one.
double PeakResidentMebibytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

}  // namespace

absl::Status RunFile(const RunFileOptions& options) {
  DeviceWarnings warnings;
  Profile profile;
  // Not for the first run, which also plans and packs weights.
  std::atomic<bool> profiling = false;
  StepObserver observer;
  const bool observed = options.profile || !options.trace.empty();
  if (observed) {
    observer = [&](const StepReport& report) {
      if (profiling) profile.Record(report);
    };
  }
  const auto start = std::chrono::steady_clock::now();
  SENNIT_ASSIGN_OR_RETURN(const std::unique_ptr<Scheduler> scheduler,
                          Scheduler::Start({.workers = 1,
                                            .threads = options.threads,
                                            .backends = {options.backend},
                                            .devices = options.devices,
                                            .make_transport = InProcessWorkers(observer),
                                            .prepare = {.cache_dir = options.cache_dir},
                                            .observer = &warnings}));
  ModelOptions model_options = options.model;
  // The input runs as it is given, so that a profile is of one run.
  model_options.max_batch_size = kMaxElements;
  model_options.backend = TargetOfBackend(options.backend);
  model_options.name = options.file.filename().string();
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Model> model,
                          scheduler->Load(options.file, model_options));
  const Milliseconds load_time = std::chrono::steady_clock::now() - start;
  SENNIT_ASSIGN_OR_RETURN(const InferRequest request,
                          MakeRequest(model->signature(), options.inputs));
  SENNIT_RETURN_IF_ERROR(RunAndShow(*model, request, options));

  const int runs = std::max(options.repeat, observed ? 1 : 0);
  if (runs == 0) return absl::OkStatus();
  profiling = true;
  SENNIT_ASSIGN_OR_RETURN(const std::string times, TimeRuns(*model, request, runs));
  if (options.profile) profile.Print(runs);
  absl::PrintF("%s over %d run(s) on %d thread(s)\n", times, runs, scheduler->threads());
  absl::PrintF("loaded in %.1f ms; peak memory %.1f MiB\n", load_time.count(),
               PeakResidentMebibytes());
  return options.trace.empty() ? absl::OkStatus() : profile.WriteTrace(options.trace);
}

}  // namespace sennit::cli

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
  const std::optional<std::filesystem::path> file =
      options.labels.empty() ? LabelsFileOf(options.file) : options.labels;
  return file ? server::ReadLabels(*file) : std::vector<std::string>();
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
                          const InferResult& result, const RunFileOptions& options,
                          JsonObject& report) {
  SENNIT_ASSIGN_OR_RETURN(const Graph plain, ImportOnnxFile(options.file));
  Graph optimised = plain;
  SENNIT_RETURN_IF_ERROR(
      Optimise(optimised, reference::ReferenceEvaluator(), options.model.disabled_passes));
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Backend> backend, BackendOfWhole(model, options));
  SENNIT_RETURN_IF_ERROR(
      Verify(plain, optimised, backend, request.inputs, result.outputs, options.model.execution));
  const double tolerance = VerifyTolerance(plain, options.model.execution);
  report.Add("verified_within", tolerance);
  if (!options.outputs.json) {
    absl::PrintF("verified: every output is within %g of the plain run's\n", tolerance);
  }
  return absl::OkStatus();
}

absl::Status RunAndShow(Model& model, const InferRequest& request, const RunFileOptions& options,
                        JsonObject& report) {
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
  SENNIT_RETURN_IF_ERROR(ShowOutputs(outputs, labels, options.outputs, report));
  return options.verify ? VerifyResult(model, request, result, options, report) : absl::OkStatus();
}

using Milliseconds = std::chrono::duration<double, std::milli>;

double MedianOf(std::vector<Milliseconds> times) {
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]).count() / 2;
}

// In milliseconds. The first three are what a call into an inference library would take.
struct RunTimes {
  double median = 0;
  double least = 0;
  double most = 0;
  double median_with_scheduler = 0;
};

absl::StatusOr<RunTimes> TimeRuns(Model& model, const InferRequest& request, int runs) {
  std::vector<Milliseconds> compute;
  std::vector<Milliseconds> total;
  for (int run = 0; run < runs; ++run) {
    SENNIT_ASSIGN_OR_RETURN(const InferResult result, model.InferAndWait(request));
    compute.emplace_back(result.timings.compute);
    total.emplace_back(result.timings.total);
  }
  const auto [least, most] = std::ranges::minmax(compute);
  return RunTimes{MedianOf(compute), least.count(), most.count(), MedianOf(total)};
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

struct Timing {
  RunTimes times;
  int runs = 0;
  int threads = 0;
  Milliseconds load{};
};

void PrintTiming(const Timing& timing) {
  const auto [median, least, most, with_scheduler] = timing.times;
  absl::PrintF(
      "median %.4f ms (min %.4f, max %.4f; %.4f with the scheduler) over %d run(s) on %d "
      "thread(s)\nloaded in %.1f ms; peak memory %.1f MiB\n",
      median, least, most, with_scheduler, timing.runs, timing.threads, timing.load.count(),
      PeakResidentMebibytes());
}

JsonObject TimingAsJson(const Timing& timing) {
  return JsonObject()
      .Add("runs", timing.runs)
      .Add("threads", timing.threads)
      .Add("median_ms", timing.times.median)
      .Add("min_ms", timing.times.least)
      .Add("max_ms", timing.times.most)
      .Add("median_with_scheduler_ms", timing.times.median_with_scheduler)
      .Add("load_ms", timing.load.count())
      .Add("peak_memory_mib", PeakResidentMebibytes());
}

absl::Status ShowTiming(const Timing& timing, const Profile& profile, const RunFileOptions& options,
                        JsonObject& report) {
  if (options.outputs.json) {
    report.Add("timing", TimingAsJson(timing));
    if (options.profile) report.Add("profile", profile.AsJson(timing.runs));
  } else {
    if (options.profile) profile.Print(timing.runs);
    PrintTiming(timing);
  }
  return options.trace.empty() ? absl::OkStatus() : profile.WriteTrace(options.trace);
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
  JsonObject report;
  SENNIT_RETURN_IF_ERROR(RunAndShow(*model, request, options, report));

  if (const int runs = std::max(options.repeat, observed ? 1 : 0); runs > 0) {
    profiling = true;
    SENNIT_ASSIGN_OR_RETURN(const RunTimes times, TimeRuns(*model, request, runs));
    SENNIT_RETURN_IF_ERROR(
        ShowTiming({times, runs, scheduler->threads(), load_time}, profile, options, report));
  }
  if (options.outputs.json) PrintJson(report);
  return absl::OkStatus();
}

}  // namespace sennit::cli

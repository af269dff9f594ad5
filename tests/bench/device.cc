// Times models on an OpenCL device: device_bench [FLAG...] MODEL.onnx...
//
//   --batch 1,32         sizes of a free first axis
//   --length 128         size of any other free axis
//   --precision f32,f16  also tf32 and bf16
//   --profile            each node's time and kernel; with --tune, after tuning
//   --tune               checks and times every candidate kernel, then times the model again
//   --seconds 0.3        how long each timing lasts
//   --device 0           see `sennit devices`
//   --nobuild_ahead      saves a few seconds if the driver has cached the programs
//   --inputs A.npy,B.npy instead of made-up inputs
//   --save DIR           writes outputs as DIR/untuned-0.npy, DIR/tuned-0.npy and so on
//
// Every model runs at every batch and precision. Tuning files are neither read nor written. Output
// lines are tab-separated, and their first field says what they are:
//
//   device     name, driver
//   skipped    a node that the device lacks, which is left out of the times
//   time       model, batch, precision, untuned|tuned, ms with inputs on the device, ms with
//   transfers problem    how many nodes pose it, the problem candidate  us, TFLOP/s,
//   winner|default|ok|WRONG|unusable, name, what is the matter with it node       us, TFLOP/s,
//   operator, kernel, input shapes as far as they are fixed, name kernel     us over all its nodes,
//   their count, operator and kernel
//
// The exit status is 1 if a model failed or a candidate was wrong.
#include <algorithm>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "compute/opencl/opencl_backend.h"
#include "compute/opencl/tuning/build_ahead.h"
#include "compute/opencl/tuning/tuner.h"
#include "compute/opencl/tuning/workload.h"
#include "compute/reference/reference_backend.h"
#include "graph/io/npy.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"

ABSL_FLAG(sennit::Strings, batch, {"1"}, "Sizes of a free first axis");
ABSL_FLAG(int64_t, length, 128, "Size of any other free axis");
ABSL_FLAG(sennit::Strings, precision, {"f32"}, "f32, tf32, f16 or bf16");
ABSL_FLAG(bool, profile, false, "Print each node's time");
ABSL_FLAG(bool, tune, false, "Try every candidate kernel");
ABSL_FLAG(double, seconds, 0.3, "How long each timing lasts");
ABSL_FLAG(bool, build_ahead, true, "First build the programs on all cores");
ABSL_FLAG(std::string, device, "", "The device's index");
ABSL_FLAG(sennit::Strings, inputs, {}, ".npy files, in the model's order");
ABSL_FLAG(std::string, save, "", "A folder for the outputs");

namespace sennit::opencl {
namespace {

double Teraflops(double flops, double seconds) { return seconds > 0 ? flops / seconds * 1e-12 : 0; }

// False if a candidate was wrong.
bool PrintContest(const Contest& contest) {
  using enum Measurement::Verdict;
  absl::PrintF("problem\t%d\t%s\n", contest.nodes, contest.problem);
  for (size_t i = 0; const auto& [name, verdict, seconds, reason] : contest.measurements) {
    const char* word = verdict == kWrong ? "WRONG" : verdict == kUnusable ? "unusable" : "ok";
    if (i == contest.favourite) word = "default";
    if (i++ == contest.winner) word = "winner";
    absl::PrintF("candidate\t%.1f\t%.2f\t%s\t%s\t%s\n", seconds * 1e6,
                 Teraflops(contest.flops, seconds), word, name,
                 absl::StrReplaceAll(reason, {{"\n", " "}, {"\t", " "}}));
  }
  return std::ranges::count(contest.measurements, kWrong, &Measurement::verdict) == 0;
}

absl::Status PrintProfile(const Workload& workload, const Executable& executable) {
  constexpr int kRuns = 5;
  struct Row {
    std::string kernel;
    std::string details;
    double flops = 0;
    std::vector<double> seconds;
  };
  std::vector<Row> rows;
  for (int run = 0; run < kRuns; ++run) {
    size_t next = 0;
    const auto observer = [&](const StepReport& step) {
      if (next == rows.size()) {
        std::string details;
        for (const TensorInfo* input : step.graph.InputInfos(step.node)) {
          if (input != nullptr && input->dims)
            details += ToString(*input->dims, step.graph.symbols);
        }
        rows.push_back({absl::StrFormat("%s\t%s", step.node.op_type(), step.kernel),
                        absl::StrFormat("%s\t%.60s", details, NodeName(step.node)), step.flops});
      }
      rows[next++].seconds.push_back(std::chrono::duration<double>(step.end - step.start).count());
    };
    SENNIT_RETURN_IF_ERROR(executable.Run(workload.inputs, {.observer = observer}).status());
  }
  std::map<std::string, std::pair<double, int>> totals;
  for (Row& row : rows) {
    std::ranges::sort(row.seconds);
    const double seconds = row.seconds[row.seconds.size() / 2];
    absl::PrintF("node\t%.1f\t%.2f\t%s\t%s\n", seconds * 1e6, Teraflops(row.flops, seconds),
                 row.kernel, row.details);
    totals[row.kernel].first += seconds;
    ++totals[row.kernel].second;
  }
  for (const auto& [kernel, total] : totals) {
    absl::PrintF("kernel\t%.1f\t%d\t%s\n", total.first * 1e6, total.second, kernel);
  }
  return absl::OkStatus();
}

absl::Status SaveOutputs(const Workload& workload, const Executable& executable,
                         std::string_view state) {
  SENNIT_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, executable.Run(workload.inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    SENNIT_RETURN_IF_ERROR(
        WriteNpy(absl::StrFormat("%s/%s-%d.npy", absl::GetFlag(FLAGS_save), state, i), outputs[i]));
  }
  return absl::OkStatus();
}

struct Model {
  std::string name;
  Graph graph;
};

absl::StatusOr<std::vector<Tensor>> Inputs(const Graph& graph, const std::string& batch) {
  std::vector<Tensor> inputs;
  for (const std::string& file : absl::GetFlag(FLAGS_inputs)) {
    SENNIT_ASSIGN_OR_RETURN(inputs.emplace_back(), ReadNpy(file));
  }
  if (!inputs.empty()) return inputs;
  int64_t rows = 0;
  if (!absl::SimpleAtoi(batch, &rows)) return Invalid("expected a batch size, got '%s'", batch);
  return MadeUpInputs(graph, rows, absl::GetFlag(FLAGS_length));
}

using Visitor = absl::FunctionRef<absl::Status(
    const Workload& workload, const ExecutionOptions& options, std::string_view title)>;

absl::Status ForEachConfiguration(const Model& model, const Backend& backend, Visitor visit) {
  absl::Status status;
  for (const std::string& batch : absl::GetFlag(FLAGS_batch)) {
    SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, Inputs(model.graph, batch));
    SENNIT_ASSIGN_OR_RETURN(const Workload workload,
                            Workload::Create(model.graph, std::move(inputs), backend));
    for (const std::string& name : absl::GetFlag(FLAGS_precision)) {
      SENNIT_ASSIGN_OR_RETURN(const Precision precision, ParsePrecision(name));
      const std::string title = absl::StrFormat("%s\t%s\t%s", model.name, batch, name);
      status.Update(visit(workload, {precision}, title));
    }
  }
  return status;
}

class Bench {
 public:
  explicit Bench(std::shared_ptr<OpenClBackend> backend) : backend_(std::move(backend)) {}

  absl::Status operator()(const Workload& workload, const ExecutionOptions& options,
                          std::string_view title) const {
    for (const absl::Status& why : workload.skipped) absl::PrintF("skipped\t%s\n", why.message());
    const bool tunes = absl::GetFlag(FLAGS_tune);
    SENNIT_ASSIGN_OR_RETURN(auto executable, Executable::Create(workload.graph, backend_, options));
    // Go on after a failure: the table shows which kernel is to blame.
    absl::Status status = Report(workload, *executable, title, "untuned", !tunes);
    if (!tunes) return status;

    Tuner tuner;
    const absl::Cleanup forget = [&] { backend_->settings() = {}; };
    backend_->settings() = {.choose = std::bind_front(&Tuner::Choose, &tuner)};
    SENNIT_ASSIGN_OR_RETURN(executable, Executable::Create(workload.graph, backend_, options));
    status.Update(executable->Run(workload.inputs).status());
    for (const Contest& contest : tuner.contests()) {
      if (!PrintContest(contest)) status.Update(absl::InternalError("a candidate is wrong"));
    }
    status.Update(Report(workload, *executable, title, "tuned", true));
    return status;
  }

 private:
  // A run that repeats its launches takes longer by what they take without transfers.
  absl::Status Report(const Workload& workload, const Executable& executable,
                      std::string_view title, std::string_view state, bool is_last) const {
    const double duration = absl::GetFlag(FLAGS_seconds);
    int& repeats = backend_->settings().repeats;
    // This raises a GPU's clocks, which fall while programs are built.
    SENNIT_ASSIGN_OR_RETURN(const double estimate, workload.Seconds(executable, duration));
    // Enough repeats that the transfers, whose time varies, are a small part of the run.
    int extra = 1;
    absl::StatusOr<double> repeated;
    for (;; extra *= 4) {
      repeats = 1 + extra;
      repeated = workload.Seconds(executable, 0);
      if (!repeated.ok() || extra > 1000 || *repeated > std::min(duration, 20 * estimate)) break;
    }
    repeats = 1;
    SENNIT_RETURN_IF_ERROR(repeated.status());
    SENNIT_ASSIGN_OR_RETURN(const double once, workload.Seconds(executable, duration / 2));
    absl::PrintF("time\t%s\t%s\t%.4f\t%.4f\n", title, state, (*repeated - once) / extra * 1e3,
                 once * 1e3);
    if (!absl::GetFlag(FLAGS_save).empty()) {
      SENNIT_RETURN_IF_ERROR(SaveOutputs(workload, executable, state));
    }
    return is_last && absl::GetFlag(FLAGS_profile) ? PrintProfile(workload, executable)
                                                   : absl::OkStatus();
  }

  std::shared_ptr<OpenClBackend> backend_;
};

absl::StatusOr<std::shared_ptr<OpenClBackend>> OpenBackend(Settings settings) {
  SENNIT_ASSIGN_OR_RETURN(const DeviceInfo device, FindDevice(absl::GetFlag(FLAGS_device)));
  return OpenClBackend::Create(device, std::move(settings));
}

void BuildPrograms(std::span<const Model> models) {
  const bool tunes = absl::GetFlag(FLAGS_tune);
  BuildAhead(tunes ? BuildScope::kAllCandidates : BuildScope::kDefaults, [&](Settings settings) {
    const auto backend = OpenBackend(std::move(settings));
    if (!backend.ok()) return;
    const auto specialise = [&](const Workload& workload, const ExecutionOptions& options,
                                std::string_view) {
      workload.Specialise(*backend, options);
      return absl::OkStatus();
    };
    for (const Model& model : models)
      ForEachConfiguration(model, **backend, specialise).IgnoreError();
  });
}

absl::Status RunFiles(std::span<char* const> files) {
  if (files.empty()) return Invalid("usage: device_bench [FLAG...] MODEL.onnx...");
  std::vector<Model> models;
  for (const std::filesystem::path file : files) {
    SENNIT_ASSIGN_OR_RETURN(Graph graph, ImportOnnxFile(file));
    SENNIT_RETURN_IF_ERROR(Optimise(graph, reference::ReferenceEvaluator()));
    models.push_back({file.stem(), std::move(graph)});
  }
  if (absl::GetFlag(FLAGS_build_ahead)) BuildPrograms(models);
  SENNIT_ASSIGN_OR_RETURN(const auto backend, OpenBackend({}));
  const DeviceInfo& device = backend->device().info();
  absl::PrintF("device\t%s\t%s\n", device.name, device.driver);
  int failures = 0;
  for (const Model& model : models) {
    const absl::Status status = ForEachConfiguration(model, *backend, Bench(backend));
    if (status.ok()) continue;
    absl::FPrintF(stderr, "%s: %s\n", model.name, status.message());
    ++failures;
  }
  return failures == 0 ? absl::OkStatus() : Invalid("%d model(s) failed", failures);
}

}  // namespace
}  // namespace sennit::opencl

int main(int count, char** arguments) {
  // What is measured survives a driver's crash.
  setlinebuf(stdout);
  const std::vector<char*> words = absl::ParseCommandLine(count, arguments);
  const absl::Status status = sennit::opencl::RunFiles(std::span(words).subspan(1));
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}

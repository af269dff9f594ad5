// `sennit tune`.
#include <algorithm>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "compute/opencl/tuning/build_ahead.h"
#include "compute/opencl/tuning/test_rig.h"
#include "compute/opencl/tuning/tuner.h"
#include "compute/opencl/tuning/tuning_file.h"
#include "compute/opencl/tuning/workload.h"
#include "compute/reference/reference_backend.h"
#include "graph/core/bytes_tensor.h"
#include "graph/core/cost.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"
#include "scheduler/devices.h"
#include "scheduler/prepare/cache_folder.h"
#include "server/cli/device_commands.h"
#include "server/cli/tune_report.h"

namespace sennit::cli {
namespace {

using InputSet = std::vector<Tensor>;

constexpr double kModelTimingSeconds = 0.2;
constexpr double kMostRepeats = 16;

bool HasFreeFirstAxis(const TensorSpec& spec) {
  return spec.dims && !spec.dims->empty() && !spec.dims->front().is_number();
}

// Repeats the rows of `tensor`, or takes the first of them.
absl::StatusOr<Tensor> WithRows(const Tensor& tensor, int rows) {
  Shape shape = tensor.shape();
  if (shape[0] == 0) return Invalid("--batch needs inputs with at least one row");
  shape[0] = rows;
  if (tensor.type() == DataType::kBytes) {
    const BytesElements given(tensor);
    std::vector<std::string> elements(given.begin(), BytesElements::end());
    const size_t period = elements.size();
    elements.resize(ElementCount(shape));
    for (size_t i = period; i < elements.size(); ++i) elements[i] = elements[i - period];
    SENNIT_ASSIGN_OR_RETURN(const Tensor repeated, BytesTensor(elements));
    return repeated.Reshaped(shape);
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(tensor.type(), shape));
  opencl::FillWithRepeats(tensor.bytes(), result.bytes());
  return result;
}

absl::StatusOr<InputSet> InputsAt(const Graph& graph, const InputOptions& options,
                                  std::optional<int> batch) {
  if (options.files.empty()) return opencl::MadeUpInputs(graph, batch.value_or(1), kNominalExtent);
  const Signature signature = Signature::Of(graph);
  SENNIT_ASSIGN_OR_RETURN(std::vector<NamedTensor> named, ReadInputs(signature.inputs, options));
  SENNIT_ASSIGN_OR_RETURN(InputSet inputs, signature.OrderInputs(std::move(named)));
  for (size_t i = 0; batch && i < inputs.size(); ++i) {
    if (!HasFreeFirstAxis(signature.inputs[i])) continue;
    SENNIT_ASSIGN_OR_RETURN(inputs[i], WithRows(inputs[i], *batch));
  }
  return inputs;
}

absl::StatusOr<std::vector<InputSet>> InputSets(const Graph& graph, const TuneOptions& options) {
  std::vector<std::optional<int>> batches(options.batches.begin(), options.batches.end());
  if (batches.empty()) {
    batches.emplace_back();
  } else if (std::ranges::none_of(Signature::Of(graph).inputs, HasFreeFirstAxis)) {
    return Invalid("--batch does not apply: no input of the model has a free first axis");
  }
  std::vector<InputSet> sets;
  for (const std::optional<int> batch : batches) {
    SENNIT_ASSIGN_OR_RETURN(sets.emplace_back(), InputsAt(graph, options.inputs, batch));
  }
  return sets;
}

struct ModelSeconds {
  double untuned = std::numeric_limits<double>::infinity();
  double tuned = std::numeric_limits<double>::infinity();
};

// The two take turns, as a device's clocks drift. Each run of a quick model repeats its kernels, so
// that the noise of transfers does not hide their difference.
absl::StatusOr<ModelSeconds> TuneAndCompare(const opencl::Workload& workload,
                                            const ExecutionOptions& options,
                                            const std::shared_ptr<opencl::OpenClBackend>& backend,
                                            opencl::Tuner& tuner, TuneReport& report) {
  const absl::Cleanup restore = [&] { backend->settings() = {}; };
  SENNIT_ASSIGN_OR_RETURN(const auto untuned, Executable::Create(workload.graph, backend, options));
  SENNIT_ASSIGN_OR_RETURN(const double estimate, workload.Seconds(*untuned, 0));
  size_t node = 0;
  backend->settings().choose = [&](opencl::Device& device, const KernelRequest& request,
                                   opencl::Candidates& candidates) {
    report.OnNode(++node, request.graph.nodes.size());
    tuner.Choose(device, request, candidates);
  };
  SENNIT_ASSIGN_OR_RETURN(const auto tuned, Executable::Create(workload.graph, backend, options));
  const auto repeats =
      static_cast<int>(std::clamp(kModelTimingSeconds / 3 / estimate, 1.0, kMostRepeats));
  backend->settings().repeats = repeats;
  ModelSeconds best;
  for (int turn = 0; turn < 2; ++turn) {
    SENNIT_ASSIGN_OR_RETURN(const double after, workload.Seconds(*tuned, kModelTimingSeconds));
    SENNIT_ASSIGN_OR_RETURN(const double before, workload.Seconds(*untuned, kModelTimingSeconds));
    best = {std::min(best.untuned, before / repeats), std::min(best.tuned, after / repeats)};
  }
  return best;
}

struct Choices {
  opencl::Winners kernels;
  bool are_defaults = false;
};

// Returns what to store. A kernel that wins by itself, with its weights in the device's cache, can
// lose within the model.
absl::StatusOr<Choices> TuneAt(const Graph& graph, const InputSet& inputs,
                               const ExecutionOptions& options,
                               const std::shared_ptr<opencl::OpenClBackend>& backend,
                               TuneReport& report) {
  SENNIT_ASSIGN_OR_RETURN(const auto workload, opencl::Workload::Create(graph, inputs, *backend));
  report.OnInputs(inputs, workload.graph.nodes.size(), graph.nodes.size());
  if (workload.graph.nodes.empty()) return Choices();
  opencl::Tuner tuner(std::bind_front(&TuneReport::OnContest, &report));
  SENNIT_ASSIGN_OR_RETURN(const ModelSeconds seconds,
                          TuneAndCompare(workload, options, backend, tuner, report));
  const bool gains = seconds.tuned < seconds.untuned;
  report.OnComparison(seconds.untuned, seconds.tuned);
  return Choices{gains ? tuner.winners() : tuner.Favourites(), !gains};
}

absl::StatusOr<std::shared_ptr<opencl::OpenClBackend>> OpenDevice(const TuneOptions& options,
                                                                  const CacheFolder& cache,
                                                                  opencl::Settings settings) {
  SENNIT_ASSIGN_OR_RETURN(const opencl::DeviceInfo device, opencl::FindDevice(options.device));
  settings.cache_dir = ProgramFolder(cache.path());
  return opencl::OpenClBackend::Create(device, std::move(settings));
}

void BuildCandidatesAhead(const Graph& graph, const std::vector<InputSet>& sets,
                          const TuneOptions& options, const CacheFolder& cache) {
  opencl::BuildAhead(opencl::BuildScope::kAllCandidates, [&](opencl::Settings settings) {
    const auto backend = OpenDevice(options, cache, std::move(settings));
    if (!backend.ok()) return;
    for (const InputSet& inputs : sets) {
      const auto workload = opencl::Workload::Create(graph, inputs, **backend);
      if (workload.ok()) workload->Specialise(*backend, options.execution);
    }
  });
}

}  // namespace

absl::Status Tune(const TuneOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(Graph graph, ImportOnnxFile(options.file));
  SENNIT_RETURN_IF_ERROR(Optimise(graph, reference::ReferenceEvaluator()));
  SENNIT_ASSIGN_OR_RETURN(const std::vector<InputSet> sets, InputSets(graph, options));
  SENNIT_ASSIGN_OR_RETURN(const auto cache, CacheFolder::Open(options.cache_dir));
  TuneReport report(options.json);
  BuildCandidatesAhead(graph, sets, options, *cache);

  SENNIT_ASSIGN_OR_RETURN(const auto backend, OpenDevice(options, *cache, {}));
  const opencl::DeviceInfo& device = backend->device().info();
  const std::filesystem::path path = opencl::TuningFilePath(options.tuning_dir, device);
  if (path.empty()) return Invalid("there is no home folder for tuning files; add --tuning-dir");
  // Learn now, and not after the work, if the file cannot be written.
  SENNIT_RETURN_IF_ERROR(opencl::UpdateTuningFile(path, {}));
  report.OnDevice(device);

  size_t winners = 0;
  size_t defaults = 0;
  for (const InputSet& inputs : sets) {
    const auto choices = TuneAt(graph, inputs, options.execution, backend, report);
    if (absl::IsInvalidArgument(choices.status()) && options.inputs.files.empty()) {
      return Invalid("%s; the inputs were made up, so try --input", choices.status().message());
    }
    SENNIT_RETURN_IF_ERROR(choices.status());
    SENNIT_RETURN_IF_ERROR(opencl::UpdateTuningFile(path, choices->kernels));
    (choices->are_defaults ? defaults : winners) += choices->kernels.size();
  }
  report.OnSaved(winners, defaults, path);
  if (report.wrong_kernels() == 0) return absl::OkStatus();
  return Error(absl::StatusCode::kInternal,
               "%d kernel(s) gave wrong results on this device, and were not chosen",
               report.wrong_kernels());
}

}  // namespace sennit::cli

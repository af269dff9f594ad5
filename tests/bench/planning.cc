// Measures what planning costs: planning_bench MODEL.onnx...
//
// For each model, the arena against the peak of live bytes. For a model of [batch, length] inputs,
// also a first request at a new length against a repeated one, and memory over many shapes.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#include "compute/executor/executable.h"
#include "compute/executor/plan_cache.h"
#include "compute/reference/implementation.h"
#include "compute/reference/reference_backend.h"
#include "graph/core/cost.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"

namespace sennit {
namespace {

constexpr double kMebibyte = 1 << 20;

double ResidentMebibytes() {
  size_t size = 0;
  size_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return static_cast<double>(resident * getpagesize()) / kMebibyte;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Runs the model on ones, and returns the seconds that took.
double TimeRun(const Executable& model, const Shape& shape) {
  std::vector<Tensor> inputs;
  for (const TensorSpec& spec : model.signature().inputs) {
    inputs.push_back(Tensor::Allocate(spec.type, shape).value());
    reference::Store(std::vector<double>(ElementCount(shape), 1), inputs.back());
  }
  const auto start = std::chrono::steady_clock::now();
  model.Run(inputs).value();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Each length is new once in each sweep, because other shapes empty the plan cache between sweeps.
void MeasureNewLengths(const Executable& model) {
  constexpr int64_t kShortest = 16;
  constexpr int64_t kLongest = 64;
  std::vector<std::vector<double>> samples(kLongest - kShortest + 1);
  for (int sweep = 0; sweep < 5; ++sweep) {
    for (int64_t i = 1; std::cmp_less_equal(i, PlanCache::kCapacity); ++i) TimeRun(model, {i, 1});
    for (int64_t length = kShortest; length <= kLongest; ++length) {
      const double first = TimeRun(model, {1, length});
      std::vector<double> repeats(3);
      for (double& repeat : repeats) repeat = TimeRun(model, {1, length});
      samples[length - kShortest].push_back(first / Median(repeats));
    }
  }
  std::vector<double> ratios(samples.size());
  std::ranges::transform(samples, ratios.begin(), Median);
  absl::PrintF("  a new length of 16 to 64 against a repeat: median %.2fx, worst length %.2fx\n",
               Median(ratios), std::ranges::max(ratios));
}

// The 2,000 shapes with the fewest tokens. The largest goes first, so that the arena is full-size
// from the start and any growth is a leak.
void MeasureManyShapes(const Executable& model) {
  std::vector<Shape> shapes;
  for (int64_t tokens = 1; shapes.size() < 2000; ++tokens) {
    for (int64_t batch = 1; batch <= tokens; ++batch) {
      if (tokens % batch == 0) shapes.push_back({batch, tokens / batch});
    }
  }
  std::ranges::reverse(shapes);
  absl::PrintF("  resident MiB after each 250 distinct shapes:");
  for (size_t i = 0; i < shapes.size(); ++i) {
    TimeRun(model, shapes[i]);
    if (i % 250 == 249) absl::PrintF(" %.1f", ResidentMebibytes());
  }
  absl::PrintF("\n");
}

absl::Status Measure(const std::string& file) {
  SENNIT_ASSIGN_OR_RETURN(Graph graph, ImportOnnxFile(file));
  SENNIT_RETURN_IF_ERROR(Optimise(graph, reference::ReferenceEvaluator()));
  SENNIT_ASSIGN_OR_RETURN(const auto backend, CreateBackend("cpu"));
  const std::vector<TensorInfo> nominal = NominalInputs(graph);
  SENNIT_ASSIGN_OR_RETURN(const auto model, Executable::Create(std::move(graph), backend));
  SENNIT_RETURN_IF_ERROR(model->WarmUp(nominal));
  const MemoryUse use = model->memory_use();
  absl::PrintF("%s\n  arena %.2f MiB, peak of live bytes %.2f MiB: %.3fx\n", file,
               use.arena_bytes / kMebibyte, use.peak_live_bytes / kMebibyte,
               static_cast<double>(use.arena_bytes) / use.peak_live_bytes);

  const auto is_text = [](const TensorSpec& input) {
    return input.dims && input.dims->size() == 2 && !input.dims->back().is_number();
  };
  if (std::ranges::all_of(model->signature().inputs, is_text)) {
    MeasureNewLengths(*model);
    MeasureManyShapes(*model);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace sennit

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) {
    const absl::Status status = sennit::Measure(arguments[i]);
    if (status.ok()) continue;
    absl::FPrintF(stderr, "%s: %s\n", arguments[i], status.message());
    return 1;
  }
}

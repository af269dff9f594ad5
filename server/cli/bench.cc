#include "server/cli/bench.h"

#include <atomic>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graph/core/status.h"
#include "server/cli/table.h"

namespace sennit::cli {
namespace {

// Rows of a name and a number.
std::vector<TableRow> FiguresOf(const LoadOutcome& outcome) {
  const auto decimal = [](double value) { return absl::StrFormat("%.3f", value); };
  const double seconds = outcome.elapsed.count();
  const int64_t succeeded = std::ssize(outcome.latencies);
  const int64_t answered = succeeded + outcome.refused + outcome.failed;
  std::vector<TableRow> figures;
  const auto add = [&](const char* name, const auto& value) {
    figures.push_back({name, absl::StrCat(value)});
  };
  add("seconds", decimal(seconds));
  add("succeeded", succeeded);
  add("refused", outcome.refused);
  add("failed", outcome.failed);
  add("late", outcome.late);
  add("unsent", outcome.unsent);
  add("throughput", decimal(static_cast<double>(answered) / seconds));
  add("goodput", decimal(static_cast<double>(succeeded) / seconds));
  if (succeeded == 0) return figures;

  const auto percentile = [&](int percent) {
    const int64_t rank = (succeeded * percent + 99) / 100;
    return decimal(std::chrono::duration<double, std::milli>(outcome.latencies[rank - 1]).count());
  };
  add("p50_ms", percentile(50));
  add("p90_ms", percentile(90));
  add("p99_ms", percentile(99));
  add("max_ms", percentile(100));
  return figures;
}

void PrintFiguresAsJson(const std::vector<TableRow>& figures) {
  JsonObject object;
  for (const TableRow& figure : figures) object.AddWritten(figure[0], figure[1]);
  PrintJson(object);
}

// Several, if the files are a whole number of sets of the model's inputs.
absl::StatusOr<std::vector<Client::Request>> RequestsFor(const std::vector<TensorSpec>& specs,
                                                         const BenchOptions& options) {
  const std::vector<std::string>& files = options.inputs.files;
  if (files.empty()) {
    SENNIT_ASSIGN_OR_RETURN(std::vector<NamedTensor> inputs, RandomInputs(specs));
    return std::vector<Client::Request>{{.model = options.model, .inputs = std::move(inputs)}};
  }
  const bool in_sets = !specs.empty() && files.size() % specs.size() == 0;
  const auto set_size = in_sets ? std::ssize(specs) : std::ssize(files);
  std::vector<Client::Request> requests;
  for (auto first = files.begin(); first != files.end(); first += set_size) {
    SENNIT_ASSIGN_OR_RETURN(
        std::vector<NamedTensor> inputs,
        ReadInputs(specs, {{first, first + set_size}, options.inputs.normalisation}));
    requests.push_back({.model = options.model, .inputs = std::move(inputs)});
  }
  return requests;
}

}  // namespace

absl::Status Bench(const Client& client, const BenchOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const Client::ModelDescription model,
                          client.DescribeModel(options.model));
  SENNIT_ASSIGN_OR_RETURN(std::vector<Client::Request> requests,
                          RequestsFor(model.inputs, options));
  std::atomic<size_t> sent = 0;
  const auto send = [&] { return client.Infer(requests[sent++ % requests.size()]).status(); };
  // Untimed, since they also plan and pack weights.
  while (sent < requests.size()) {
    if (const absl::Status first = send(); !first.ok()) {
      const bool made_up = options.inputs.files.empty();
      return WithContext(first,
                         made_up ? "a first request, with made-up inputs" : "a first request");
    }
  }

  for (Client::Request& request : requests) {
    if (options.deadline > 0) request.deadline = std::chrono::duration<double>(options.deadline);
  }
  const LoadOutcome outcome = GenerateLoad(options.load, send);
  options.json ? PrintFiguresAsJson(FiguresOf(outcome)) : PrintTable(FiguresOf(outcome));
  return outcome.first_error;
}

}  // namespace sennit::cli

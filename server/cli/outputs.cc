#include "server/cli/outputs.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "graph/io/npy.h"
#include "server/http/json_tensor.h"
#include "server/inference/classification.h"
#include "server/log.h"

namespace sennit::cli {
namespace {

constexpr int64_t kShownValues = 10;

void PrintFirstValues(const Tensor& tensor) {
  const int64_t count = std::min(tensor.element_count(), kShownValues);
  if (count == 0 || tensor.type() == DataType::kBytes) return;
  const Tensor first = Tensor::Borrow(tensor.type(), {count}, tensor.bytes().data());
  absl::PrintF("  %s%s\n",
               kFloatTypes.contains(tensor.type()) ? absl::StrJoin(ToVector<double>(first), " ")
                                                   : absl::StrJoin(ToVector<int64_t>(first), " "),
               count < tensor.element_count() ? " ..." : "");
}

// The highest classes of each row.
using Ranking = std::vector<std::vector<server::RankedClass>>;

struct ShownOutput {
  const NamedTensor& output;
  // Empty if it was not saved.
  std::filesystem::path file;
  std::optional<Ranking> ranking;
};

void PrintRanking(const Ranking& ranking) {
  std::vector<TableRow> table;
  for (size_t row = 0; row < ranking.size(); ++row) {
    for (const auto& [score, index, label] : ranking[row]) {
      table.push_back({ranking.size() > 1 ? absl::StrFormat("  row %d", row) : "",
                       absl::StrFormat("%.4f", score), std::to_string(index), std::string(label)});
    }
  }
  PrintTable(std::move(table));
}

void PrintOutput(const ShownOutput& shown) {
  const auto& [name, tensor] = shown.output;
  std::string heading =
      absl::StrFormat("%s %s %s", name, ToString(tensor.type()), ToString(tensor.shape()));
  if (!shown.file.empty()) heading += " -> " + shown.file.string();
  absl::PrintF("%s\n", server::Printable(heading));
  shown.ranking ? PrintRanking(*shown.ranking) : PrintFirstValues(tensor);
}

std::vector<std::vector<JsonObject>> RankingAsJson(const Ranking& ranking) {
  std::vector<std::vector<JsonObject>> rows(ranking.size());
  for (size_t row = 0; row < ranking.size(); ++row) {
    for (const auto& [score, index, label] : ranking[row]) {
      rows[row].emplace_back().Add("score", score).Add("index", index).Add("label", label);
    }
  }
  return rows;
}

absl::StatusOr<JsonObject> OutputAsJson(const ShownOutput& shown) {
  const auto& [name, tensor] = shown.output;
  JsonObject object;
  object.Add("name", name).Add("datatype", ToString(tensor.type())).Add("shape", tensor.shape());
  if (!shown.file.empty()) object.Add("file", shown.file.string());
  if (shown.ranking) object.Add("top", RankingAsJson(*shown.ranking));
  if (!shown.file.empty() || shown.ranking) return object;
  std::string data;
  SENNIT_RETURN_IF_ERROR(server::AppendJsonTensor(tensor, data));
  return object.AddWritten("data", data);
}

// Tensor names may hold anything, such as "../x" or "logits:0".
std::string UnusedFileName(std::string stem, std::set<std::string>& used) {
  constexpr size_t kMaxStemBytes = 200;
  stem.resize(std::min(stem.size(), kMaxStemBytes));
  for (char& c : stem) {
    if (!absl::ascii_isalnum(c) && c != '-' && c != '.') c = '_';
  }
  if (stem.empty() || stem.starts_with('.') || stem.starts_with('-')) stem.insert(0, 1, '_');
  std::string name = stem + ".npy";
  for (int copy = 2; !used.insert(name).second; ++copy) {
    name = absl::StrFormat("%s_%d.npy", stem, copy);
  }
  return name;
}

}  // namespace

absl::Status ShowOutputs(std::span<const NamedTensor> outputs, std::span<const std::string> labels,
                         const OutputOptions& options, JsonObject& report) {
  std::error_code error;
  if (!options.directory.empty()) std::filesystem::create_directories(options.directory, error);
  if (error) return Invalid("cannot create %s: %s", options.directory.string(), error.message());

  std::set<std::string> file_names;
  std::vector<JsonObject> objects;
  for (const NamedTensor& output : outputs) {
    const Tensor& tensor = output.tensor;
    ShownOutput shown{output};
    if (!options.directory.empty()) {
      shown.file = options.directory / UnusedFileName(output.name, file_names);
      SENNIT_RETURN_IF_ERROR(WriteNpy(shown.file, tensor));
    }
    if (options.top > 0 && kNumberTypes.contains(tensor.type())) {
      const int64_t rows = tensor.rank() > 1 ? tensor.shape().front() : 1;
      SENNIT_ASSIGN_OR_RETURN(shown.ranking, server::TopClasses(tensor, rows, options.top, labels));
    }
    if (options.json) {
      SENNIT_ASSIGN_OR_RETURN(objects.emplace_back(), OutputAsJson(shown));
    } else {
      PrintOutput(shown);
    }
  }
  report.Add("outputs", objects);
  return absl::OkStatus();
}

}  // namespace sennit::cli

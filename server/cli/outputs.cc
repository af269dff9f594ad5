#include "server/cli/outputs.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "graph/io/npy.h"
#include "server/cli/table.h"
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

absl::Status PrintTopClasses(const Tensor& tensor, std::span<const std::string> labels, int top) {
  const int64_t rows = tensor.rank() > 1 ? tensor.shape().front() : 1;
  SENNIT_ASSIGN_OR_RETURN(const auto ranking, server::TopClasses(tensor, rows, top, labels));
  std::vector<TableRow> table;
  for (size_t row = 0; row < ranking.size(); ++row) {
    for (const auto& [score, index, label] : ranking[row]) {
      table.push_back({rows > 1 ? absl::StrFormat("  row %d", row) : "",
                       absl::StrFormat("%.4f", score), std::to_string(index), std::string(label)});
    }
  }
  PrintTable(std::move(table));
  return absl::OkStatus();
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
                         const OutputOptions& options) {
  std::error_code error;
  if (!options.directory.empty()) std::filesystem::create_directories(options.directory, error);
  if (error) return Invalid("cannot create %s: %s", options.directory.string(), error.message());

  std::set<std::string> file_names;
  for (const auto& [name, tensor] : outputs) {
    std::string heading =
        absl::StrFormat("%s %s %s", name, ToString(tensor.type()), ToString(tensor.shape()));
    if (!options.directory.empty()) {
      const std::filesystem::path file = options.directory / UnusedFileName(name, file_names);
      SENNIT_RETURN_IF_ERROR(WriteNpy(file, tensor));
      heading += " -> " + file.string();
    }
    absl::PrintF("%s\n", server::Printable(heading));
    if (options.top > 0 && kNumberTypes.contains(tensor.type())) {
      SENNIT_RETURN_IF_ERROR(PrintTopClasses(tensor, labels, options.top));
    } else {
      PrintFirstValues(tensor);
    }
  }
  return absl::OkStatus();
}

}  // namespace sennit::cli

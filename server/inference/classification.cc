#include "server/inference/classification.h"

#include <algorithm>
#include <cmath>

#include "graph/core/bytes_tensor.h"
#include "graph/core/status.h"

namespace sennit::server {
namespace {

bool RanksHigher(const RankedClass& a, const RankedClass& b) {
  if (std::isnan(a.score) != std::isnan(b.score)) return std::isnan(b.score);
  if (a.score > b.score) return true;
  return !(a.score < b.score) && a.index < b.index;
}

std::vector<RankedClass> TopOfRow(std::span<const double> scores, int64_t count,
                                  std::span<const std::string> labels) {
  std::vector<RankedClass> classes(scores.size());
  for (size_t i = 0; i < scores.size(); ++i) {
    classes[i] = {scores[i], i, i < labels.size() ? labels[i] : std::string_view()};
  }
  const auto end = classes.begin() + std::min<int64_t>(count, std::ssize(classes));
  std::partial_sort(classes.begin(), end, classes.end(), RanksHigher);
  return {classes.begin(), end};
}

}  // namespace

absl::StatusOr<std::vector<std::vector<RankedClass>>> TopClasses(
    const Tensor& scores, int64_t rows, int64_t count, std::span<const std::string> labels) {
  if (!kNumberTypes.contains(scores.type())) {
    return Invalid("classification needs numbers, not %s", ToString(scores.type()));
  }
  const std::vector<double> values = ToVector<double>(scores);
  std::vector<std::vector<RankedClass>> result;
  if (values.empty()) return result;
  const size_t width = values.size() / rows;
  for (size_t start = 0; start < values.size(); start += width) {
    result.push_back(TopOfRow(std::span(values).subspan(start, width), count, labels));
  }
  return result;
}

std::optional<std::string> DoubtAboutLabels(size_t labels, std::span<const TensorSpec> outputs) {
  const auto may_fit = [&](const TensorSpec& output) {
    // An integer output may hold the classes' numbers.
    if (!output.dims || output.dims->empty() || kIntegerTypes.contains(output.type)) return true;
    const std::span dims = std::span(*output.dims).subspan(output.dims->size() > 1 ? 1 : 0);
    return std::ranges::any_of(
        dims, [&](Dim dim) { return !Conflict(dim, static_cast<int64_t>(labels)); });
  };
  if (labels == 0 || std::ranges::any_of(outputs, may_fit)) return std::nullopt;
  return absl::StrFormat(
      "there are %d labels, but no output has that many classes; give one name a line, in order",
      labels);
}

absl::StatusOr<Tensor> Classify(const Tensor& scores, bool batched, int64_t count,
                                std::span<const std::string> labels) {
  const int64_t rows = batched ? scores.shape().front() : 1;
  SENNIT_ASSIGN_OR_RETURN(const auto ranking, TopClasses(scores, rows, count, labels));
  const int decimals = kFloatTypes.contains(scores.type()) ? 6 : 0;
  std::string bytes;
  for (const std::vector<RankedClass>& row : ranking) {
    for (const auto& [score, index, label] : row) {
      AppendBytesElement(
          absl::StrFormat("%.*f:%d%s%s", decimals, score, index, label.empty() ? "" : ":", label),
          bytes);
    }
  }
  const int64_t classes = ElementCount(std::span(scores.shape()).subspan(batched ? 1 : 0));
  Shape shape = {std::min(count, classes)};
  if (batched) shape.insert(shape.begin(), rows);
  return Tensor::FromBytes(DataType::kBytes, shape, std::as_bytes(std::span(bytes)));
}

}  // namespace sennit::server

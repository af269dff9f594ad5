#include "server/config/tensor_match.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "server/config/data_types.h"

namespace sennit::server {
namespace {

Shape WrittenShape(std::span<const Dim> dims) {
  Shape shape;
  for (const Dim dim : dims) shape.push_back(dim.is_number() ? dim.number() : kAnySize);
  return shape;
}

Dims DimsOfWritten(const Shape& shape) {
  Dims dims;
  for (const int64_t extent : shape) dims.push_back(extent == kAnySize ? Dim() : Dim(extent));
  return dims;
}

Shape WithBatchAxis(Shape shape, const BatchAxis& batch) {
  if (batch.present) shape.insert(shape.begin(), kAnySize);
  return shape;
}

// As it would stand in a config.
std::string ListText(const Shape& shape) {
  return shape.empty() ? "[ ]" : "[ " + absl::StrJoin(shape, ", ") + " ]";
}

std::string DimsAdvice(const Shape& shape) {
  return shape.empty() ? "dims: [ 1 ] reshape { shape: [ ] }" : "dims: " + ListText(shape);
}

bool Compatible(const Shape& written, std::span<const Dim> model) {
  return std::ranges::equal(DimsOfWritten(written), model,
                            [](Dim a, Dim b) { return !Conflict(a, b); });
}

absl::Status CheckWrittenShape(std::string_view field, const Shape& shape, const BatchAxis& batch) {
  Shape smallest = WithBatchAxis(shape, batch);
  std::ranges::replace(smallest, kAnySize, 1);
  if (std::ranges::any_of(smallest, [](int64_t extent) { return extent < 0; })) {
    return Invalid("%s has a negative size; write -1 for an axis of any size", field);
  }
  return WithContext(CheckShape(smallest), field);
}

absl::Status CheckWritten(const WrittenTensor& written, const BatchAxis& batch) {
  SENNIT_RETURN_IF_ERROR(CheckWrittenShape("dims", written.dims, batch));
  if (!written.reshape) return absl::OkStatus();
  if (written.dims.empty()) return Invalid("reshape needs dims, the shape that clients see");
  SENNIT_RETURN_IF_ERROR(CheckWrittenShape("reshape", *written.reshape, batch));
  if (Reshape{written.dims, *written.reshape}.KeepsElements()) return absl::OkStatus();
  return Invalid(
      "dims %s cannot be reshaped to %s; both need as many -1s, and as many elements before, "
      "between and after them",
      ListText(written.dims), ListText(*written.reshape));
}

absl::Status CheckBatchAxis(const Dims& model, const BatchAxis& batch,
                            std::span<const std::string> symbols) {
  if (!batch.present) return absl::OkStatus();
  const bool one_row = !model.empty() && model.front() == 1;
  if (!model.empty() && (!model.front().is_number() || (one_row && batch.max_rows == 1))) {
    return absl::OkStatus();
  }
  return Invalid(
      "max_batch_size %d needs a first axis of any size, but the model has shape %s; write "
      "max_batch_size: 0 and %s%s",
      batch.max_rows, ToString(model, symbols), DimsAdvice(WrittenShape(model)),
      one_row ? ", or max_batch_size: 1" : "");
}

absl::Status CheckFit(const WrittenTensor& written, const Dims& model, const BatchAxis& batch,
                      std::span<const std::string> symbols) {
  const Shape shape = written.reshape.value_or(written.dims);
  if (Compatible(WithBatchAxis(shape, batch), model)) return absl::OkStatus();
  const Shape wanted = WrittenShape(std::span(model).subspan(batch.present ? 1 : 0));
  const bool could_batch = !batch.present && !model.empty() && !model.front().is_number() &&
                           Compatible(shape, std::span(model).subspan(1));
  return Invalid(
      "the config gives shape %s%s, but the model has %s; write %s%s",
      ToString(WithBatchAxis(shape, batch)),
      batch.present ? ", with the batch axis that max_batch_size adds" : "",
      ToString(model, symbols),
      written.reshape ? "reshape { shape: " + ListText(wanted) + " }" : DimsAdvice(wanted),
      could_batch ? ", or a max_batch_size above 0" : "");
}

// Triton has no empty `dims`, so its clients send and get a 1 in their place. They do so too for a
// scalar whose `reshape` is left out.
void FillIn(WrittenTensor& written, const Dims& model, const BatchAxis& batch) {
  if (written.dims.empty()) {
    written.dims = WrittenShape(std::span(model).subspan(batch.present ? 1 : 0));
    if (written.dims.empty() && batch.max_rows > 0) written = {written.type, {1}, Shape()};
  } else if (model.empty() && !written.reshape && Reshape{written.dims, {}}.KeepsElements()) {
    written.reshape.emplace();
  }
}

}  // namespace

absl::StatusOr<TensorMatch> MatchTensor(WrittenTensor written, const TensorSpec& model,
                                        const BatchAxis& batch,
                                        std::span<const std::string> symbols) {
  const inference::DataType type = ToConfigType(model.type);
  if (written.type != inference::TYPE_INVALID && written.type != type) {
    return Invalid("the config gives %s, but the model has %s; write data_type: %s",
                   inference::DataType_Name(written.type), inference::DataType_Name(type),
                   inference::DataType_Name(type));
  }
  written.type = type;
  SENNIT_RETURN_IF_ERROR(CheckWritten(written, batch));
  TensorMatch match{.spec = model};
  if (model.dims) {
    SENNIT_RETURN_IF_ERROR(CheckBatchAxis(*model.dims, batch, symbols));
    FillIn(written, *model.dims, batch);
    SENNIT_RETURN_IF_ERROR(CheckFit(written, *model.dims, batch, symbols));
  } else if (written.dims.empty()) {
    match.completed = {.type = type, .dims = {kAnySize}};
    return match;
  }
  const Shape shape = WithBatchAxis(written.dims, batch);
  Dims dims = DimsOfWritten(shape);
  if (written.reshape) {
    match.reshape = Reshape{shape, WithBatchAxis(*written.reshape, batch)};
    if (batch.present && model.dims) dims.front() = model.dims->front();
  } else if (model.dims) {
    std::ranges::transform(dims, *model.dims, dims.begin(), Merge);
  }
  match.spec.dims = std::move(dims);
  match.completed = std::move(written);
  return match;
}

}  // namespace sennit::server

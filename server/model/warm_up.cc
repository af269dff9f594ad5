#include "server/model/warm_up.h"

#include <algorithm>
#include <random>

#include "graph/core/bytes_tensor.h"
#include "graph/core/status.h"
#include "server/config/data_types.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

using WarmUpInput = inference::ModelWarmup::Input;

// A load cannot be cancelled, so it must end.
constexpr uint32_t kMostRepeats = 10'000;
// An empty BYTES element is its length alone.
constexpr size_t kEmptyElementBytes = 4;

size_t LeastBytes(DataType type, const Shape& shape) {
  return ElementCount(shape) * (type == DataType::kBytes ? kEmptyElementBytes : ElementSize(type));
}

// From 0 up to 2, which as integers are 0 or 1: valid as indices and masks, as random bits are not.
void FillAtRandom(const Tensor& tensor) {
  std::minstd_rand engine;  // NOLINT(cert-msc*): every load should run the same samples.
  std::uniform_real_distribution<float> range(0, 2);
  std::vector<float> values(tensor.element_count());
  std::ranges::generate(values, [&] { return range(engine); });
  ConvertElements(Tensor::Borrow(DataType::kFloat32, tensor.shape(), values.data()), tensor);
}

absl::StatusOr<Tensor> ReadSampleRow(const std::string& name, DataType type, const Shape& shape,
                                     const ModelFolders& folders) {
  SENNIT_ASSIGN_OR_RETURN(const auto path, FindWarmUpFile(name, folders));
  // As in Triton, a file may hold more than is needed.
  const size_t needed = type == DataType::kBytes ? SIZE_MAX : LeastBytes(type, shape);
  SENNIT_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(path, needed));
  absl::StatusOr<Tensor> row = Tensor::FromBytes(type, shape, std::as_bytes(std::span(bytes)));
  // An image file as it is, with no length in front.
  if (!row.ok() && type == DataType::kBytes && ElementCount(shape) == 1) {
    row = BytesTensor({bytes});
    if (row.ok()) return row->Reshaped(shape);
  }
  if (!row.ok()) return WithContext(row.status(), "input_data_file \"" + name + "\"");
  return row;
}

// One row of the batch, or the whole input of a model that has no batch axis.
absl::StatusOr<Tensor> MakeSampleRow(const WarmUpInput& input, DataType type, const Shape& shape,
                                     const ModelFolders& folders) {
  if (input.has_input_data_file())
    return ReadSampleRow(input.input_data_file(), type, shape, folders);
  if (!input.has_zero_data() && !input.has_random_data()) {
    return Invalid("it needs zero_data, random_data or input_data_file");
  }
  SENNIT_ASSIGN_OR_RETURN(
      Tensor row, Tensor::FromBytes(type, shape, std::vector<std::byte>(LeastBytes(type, shape))));
  if (input.has_random_data() && type != DataType::kBytes) FillAtRandom(row);
  return row;
}

// `rows` is 0 where there is no batch axis. Takes the input's size from `bytes_left`.
absl::StatusOr<Tensor> MakeSampleInput(const WarmUpInput& input, int64_t rows,
                                       const ModelFolders& folders, size_t& bytes_left) {
  const DataType type = FromConfigType(input.data_type());
  if (type == DataType::kUndefined) return Invalid("it needs a data_type");
  const Shape dims(input.dims().begin(), input.dims().end());
  if (std::ranges::count(dims, -1) > 0) {
    return Invalid("its dims are %s; write a size for each -1", ToString(dims));
  }
  Shape shape = dims;
  if (rows > 0) shape.insert(shape.begin(), rows);
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  const auto too_large = [&] {
    return Error(absl::StatusCode::kResourceExhausted,
                 "shape %s takes the sample past --max-request-memory", ToString(shape));
  };
  if (LeastBytes(type, shape) > bytes_left) return too_large();
  SENNIT_ASSIGN_OR_RETURN(const Tensor row, MakeSampleRow(input, type, dims, folders));
  const size_t copies = std::max<int64_t>(rows, 1);
  if (row.bytes().size() > bytes_left / copies) return too_large();
  std::vector<std::byte> bytes;
  while (bytes.size() < copies * row.bytes().size()) {
    bytes.insert(bytes.end(), row.bytes().begin(), row.bytes().end());
  }
  bytes_left -= bytes.size();
  return Tensor::FromBytes(type, shape, bytes);
}

absl::Status RunSample(const inference::ModelWarmup& sample, const ServedModel& served,
                       const ModelFolders& folders, size_t bytes_left) {
  if (sample.count() > kMostRepeats) {
    return Invalid("its count is %d; the most is %d", sample.count(), kMostRepeats);
  }
  const int64_t rows = served.batched ? sample.batch_size() : 0;
  std::vector<NamedTensor> named;
  for (const auto& [name, input] : sample.inputs()) {
    absl::StatusOr<Tensor> tensor = MakeSampleInput(input, rows, folders, bytes_left);
    if (!tensor.ok()) return WithContext(tensor.status(), "input '" + name + "'");
    named.push_back({name, *std::move(tensor)});
  }
  Model& model = *served.model;
  SENNIT_ASSIGN_OR_RETURN(const auto inputs, model.signature().OrderInputs(std::move(named)));

  size_t replicas = 1;
  for (const PartitionInfo& partition : model.partitions()) {
    replicas = std::max(replicas, partition.workers.size());
  }
  for (size_t run = 0; run < replicas * std::max(sample.count(), 1U); ++run) {
    SENNIT_RETURN_IF_ERROR(model.InferAndWait({.inputs = inputs, .replica = run}).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WarmUp(const ServedModel& served, const ModelFolders& folders, size_t most_bytes) {
  for (const inference::ModelWarmup& sample : served.config.model_warmup()) {
    // Triton skips these.
    if (sample.batch_size() == 0) continue;
    SENNIT_RETURN_IF_ERROR(WithContext(RunSample(sample, served, folders, most_bytes),
                                       "model_warmup '" + sample.name() + "'"));
  }
  return absl::OkStatus();
}

}  // namespace sennit::server

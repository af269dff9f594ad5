#include "server/protocol/infer_message.h"

#include <algorithm>
#include <utility>

#include "graph/core/bytes_tensor.h"
#include "graph/core/status.h"

namespace sennit::server {
namespace {

using google::protobuf::RepeatedField;
using inference::InferParameter;
using inference::ModelInferRequest;
using RawBytes = std::span<const std::byte>;

template <typename T>
RawBytes BytesOf(const RepeatedField<T>& values) {
  return std::as_bytes(std::span(values.data(), values.size()));
}

template <typename Narrow, typename Wide>
absl::StatusOr<RawBytes> Narrowed(const RepeatedField<Wide>& values, Conversions& conversions) {
  std::string& raw = conversions.emplace_back();
  for (const Wide value : values) {
    if (!std::in_range<Narrow>(value)) {
      return Invalid("%d does not fit %s", value, ToString(DataTypeOf<Narrow>()));
    }
    const auto narrow = static_cast<Narrow>(value);
    raw.append(reinterpret_cast<const char*>(&narrow), sizeof(narrow));
  }
  return std::as_bytes(std::span(raw));
}

absl::StatusOr<RawBytes> TypedBytes(DataType type, const inference::InferTensorContents& contents,
                                    Conversions& conversions) {
  switch (type) {
    case DataType::kBool:
      return BytesOf(contents.bool_contents());
    case DataType::kInt8:
      return Narrowed<int8_t>(contents.int_contents(), conversions);
    case DataType::kInt16:
      return Narrowed<int16_t>(contents.int_contents(), conversions);
    case DataType::kInt32:
      return BytesOf(contents.int_contents());
    case DataType::kInt64:
      return BytesOf(contents.int64_contents());
    case DataType::kUint8:
      return Narrowed<uint8_t>(contents.uint_contents(), conversions);
    case DataType::kUint16:
      return Narrowed<uint16_t>(contents.uint_contents(), conversions);
    case DataType::kUint32:
      return BytesOf(contents.uint_contents());
    case DataType::kUint64:
      return BytesOf(contents.uint64_contents());
    case DataType::kFloat32:
      return BytesOf(contents.fp32_contents());
    case DataType::kFloat64:
      return BytesOf(contents.fp64_contents());
    case DataType::kBytes: {
      std::string& raw = conversions.emplace_back();
      for (const std::string& element : contents.bytes_contents()) AppendBytesElement(element, raw);
      return std::as_bytes(std::span(raw));
    }
    default:
      return Invalid("%s has no typed form; send it in raw_input_contents", ToString(type));
  }
}

// 0 if it is absent. Clients differ on which of the two integer types they send.
absl::StatusOr<uint64_t> CountParameter(const auto& message, const std::string& name) {
  const auto found = message.parameters().find(name);
  if (found == message.parameters().end()) return 0;
  const InferParameter& value = found->second;
  if (value.parameter_choice_case() == InferParameter::kUint64Param) return value.uint64_param();
  if (value.parameter_choice_case() != InferParameter::kInt64Param) {
    return Invalid("%s must be an int64_param or a uint64_param", name);
  }
  if (value.int64_param() < 0) {
    return Invalid("%s must not be negative, but is %d", name, value.int64_param());
  }
  return value.int64_param();
}

absl::StatusOr<std::optional<SharedMemoryRef>> DecodeSharedMemory(const auto& tensor) {
  const auto region = tensor.parameters().find("shared_memory_region");
  const bool named = region != tensor.parameters().end();
  if (named != tensor.parameters().contains("shared_memory_byte_size")) {
    return Invalid("shared_memory_region and shared_memory_byte_size must come together");
  }
  if (!named) return std::nullopt;
  SharedMemoryRef part{.region = region->second.string_param()};
  SENNIT_ASSIGN_OR_RETURN(part.offset, CountParameter(tensor, "shared_memory_offset"));
  SENNIT_ASSIGN_OR_RETURN(part.byte_size, CountParameter(tensor, "shared_memory_byte_size"));
  return part;
}

// `raw_entries` counts the inputs so far that have an entry in `raw_input_contents`.
absl::StatusOr<Request::Input> DecodeInput(const ModelInferRequest& message,
                                           const ModelInferRequest::InferInputTensor& tensor,
                                           int& raw_entries, Conversions& conversions) {
  const std::optional<DataType> type = DataTypeFromName(tensor.datatype());
  if (!type) return Invalid("'%s' is not a datatype, such as FP32 or INT64", tensor.datatype());
  Request::Input input{tensor.name(), *type, {tensor.shape().begin(), tensor.shape().end()}};
  SENNIT_ASSIGN_OR_RETURN(input.shared_memory, DecodeSharedMemory(tensor));
  if (input.shared_memory) return input;
  if (message.raw_input_contents().empty()) {
    SENNIT_ASSIGN_OR_RETURN(input.bytes, TypedBytes(*type, tensor.contents(), conversions));
    if (input.bytes.empty() && tensor.contents().ByteSizeLong() > 0) {
      return Invalid("it is %s, but its values are in the contents field of another datatype",
                     tensor.datatype());
    }
  } else if (tensor.contents().ByteSizeLong() > 0) {
    return Invalid("typed contents cannot be mixed with raw_input_contents");
  } else if (const int entry = raw_entries++; entry < message.raw_input_contents_size()) {
    input.bytes = std::as_bytes(std::span(message.raw_input_contents(entry)));
  }
  return input;
}

absl::StatusOr<Request::Output> DecodeOutput(
    const ModelInferRequest::InferRequestedOutputTensor& tensor) {
  Request::Output output{.name = tensor.name()};
  SENNIT_ASSIGN_OR_RETURN(output.shared_memory, DecodeSharedMemory(tensor));
  const auto count = tensor.parameters().find("classification");
  if (count == tensor.parameters().end()) return output;
  if (count->second.parameter_choice_case() != InferParameter::kInt64Param) {
    return Invalid("output '%s': classification must be an int64_param", tensor.name());
  }
  output.classification = count->second.int64_param();
  return output;
}

}  // namespace

absl::StatusOr<Request> DecodeRequest(const ModelInferRequest& message, Conversions& conversions) {
  Request request{
      .id = message.id(), .model = message.model_name(), .version = message.model_version()};
  SENNIT_ASSIGN_OR_RETURN(request.priority, CountParameter(message, "priority"));
  SENNIT_ASSIGN_OR_RETURN(const uint64_t timeout, CountParameter(message, "timeout"));
  request.queue_timeout = std::chrono::microseconds(std::min<uint64_t>(timeout, INT64_MAX));
  int raw_entries = 0;
  for (const auto& tensor : message.inputs()) {
    absl::StatusOr<Request::Input> input = DecodeInput(message, tensor, raw_entries, conversions);
    if (!input.ok()) return WithContext(input.status(), "input '" + tensor.name() + "'");
    request.inputs.push_back(*std::move(input));
  }
  if (raw_entries != message.raw_input_contents_size()) {
    return Invalid("expected %d entries in raw_input_contents, one per input, but got %d",
                   raw_entries, message.raw_input_contents_size());
  }
  for (const auto& tensor : message.outputs()) {
    SENNIT_ASSIGN_OR_RETURN(request.outputs.emplace_back(), DecodeOutput(tensor));
  }
  return request;
}

absl::Status EncodeReply(const Reply& reply, inference::ModelInferResponse& response) {
  // Protocol Buffers' 2 GiB, less room for names and shapes.
  constexpr size_t kMaxDataBytes = (size_t{2} << 30) - (size_t{1} << 20);
  size_t bytes = 0;
  for (const Reply::Output& output : reply.outputs) {
    if (!output.in_shared_memory) bytes += output.tensor.bytes().size();
  }
  if (bytes > kMaxDataBytes) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "the outputs have %d bytes, and a reply holds %d; send a smaller batch", bytes,
                 kMaxDataBytes);
  }
  response.set_model_version(std::to_string(reply.version));
  for (const auto& [name, tensor, in_shared_memory] : reply.outputs) {
    auto& output = *response.add_outputs();
    output.set_name(name);
    output.set_datatype(std::string(ToString(tensor.type())));
    output.mutable_shape()->Assign(tensor.shape().begin(), tensor.shape().end());
    response.add_raw_output_contents(tensor.bytes().data(),
                                     in_shared_memory ? 0 : tensor.bytes().size());
  }
  return absl::OkStatus();
}

}  // namespace sennit::server

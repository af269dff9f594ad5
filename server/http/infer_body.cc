#include "server/http/infer_body.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graph/core/bytes_tensor.h"
#include "graph/core/status.h"
#include "server/http/compression.h"
#include "server/http/json_tensor.h"

namespace sennit::server {
namespace {

constexpr std::string_view kHeaderLength = "Inference-Header-Content-Length";

using RawBytes = std::span<const std::byte>;

RawBytes Keep(std::string bytes, InferBody& body) {
  return std::as_bytes(std::span(body.buffers.emplace_back(std::move(bytes))));
}

int64_t Saturated(uint64_t count) { return std::min<uint64_t>(count, INT64_MAX); }

absl::StatusOr<std::optional<SharedMemoryRef>> DecodeSharedMemory(const JsonValue& parameters) {
  SENNIT_ASSIGN_OR_RETURN(const auto region, parameters.String("shared_memory_region"));
  SENNIT_ASSIGN_OR_RETURN(const auto offset, parameters.Count("shared_memory_offset"));
  SENNIT_ASSIGN_OR_RETURN(const auto byte_size, parameters.Count("shared_memory_byte_size"));
  if (!region && !byte_size) return std::optional<SharedMemoryRef>();
  if (!region || !byte_size) {
    return Invalid("shared_memory_region and shared_memory_byte_size must come together");
  }
  return SharedMemoryRef{.region = *region, .offset = offset.value_or(0), .byte_size = *byte_size};
}

absl::StatusOr<Shape> DecodeShape(const JsonValue& tensor) {
  if (tensor.Find("shape") == nullptr) return Invalid("it has no 'shape'");
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* extents, tensor.Array("shape"));
  Shape shape;
  for (const JsonValue& extent : extents->items) {
    const std::optional<int64_t> number = ParseJsonInteger<int64_t>(extent.text);
    if (extent.kind != JsonValue::Kind::kNumber || !number) {
      return Invalid("'shape' must hold whole numbers, not %s",
                     DescribeJson(extent.kind, extent.text));
    }
    shape.push_back(*number);
  }
  return shape;
}

absl::StatusOr<RawBytes> TakeBinary(uint64_t size, RawBytes& binary) {
  if (size > binary.size()) {
    return Invalid(
        "its binary_data_size is %d, but only %d bytes are left after the JSON, whose "
        "length %s gives",
        size, binary.size(), kHeaderLength);
  }
  return std::exchange(binary, binary.subspan(size)).first(size);
}

absl::StatusOr<RawBytes> DecodeData(const JsonValue& data, const Request::Input& input,
                                    InferBody& body) {
  if (data.kind != JsonValue::Kind::kTensorData) {
    return Invalid("'data' must be an array, not %s", DescribeJson(data.kind, data.text));
  }
  // The request path refuses such a shape, and names the limit's flag.
  if (!CheckShape(input.shape).ok()) return RawBytes();
  SENNIT_ASSIGN_OR_RETURN(std::string raw,
                          ReadJsonTensor(body.json, data, input.type, input.shape));
  return Keep(std::move(raw), body);
}

// `binary` is what earlier inputs have left of the bytes after the JSON.
absl::Status DecodeInput(const JsonValue& tensor, std::string_view name, RawBytes& binary,
                         InferBody& body) {
  SENNIT_ASSIGN_OR_RETURN(const auto datatype, tensor.String("datatype"));
  if (!datatype) return Invalid("it has no 'datatype'");
  const std::optional<DataType> type = DataTypeFromName(*datatype);
  if (!type) return Invalid("'%s' is not a datatype, such as FP32 or INT64", *datatype);
  Request::Input& input = body.request.inputs.emplace_back();
  input.name = name;
  input.type = *type;
  SENNIT_ASSIGN_OR_RETURN(input.shape, DecodeShape(tensor));
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* parameters, tensor.Object("parameters"));
  SENNIT_ASSIGN_OR_RETURN(input.shared_memory, DecodeSharedMemory(*parameters));
  SENNIT_ASSIGN_OR_RETURN(const auto binary_size, parameters->Count("binary_data_size"));
  const JsonValue* data = tensor.Find("data");
  if ((data != nullptr) + binary_size.has_value() + input.shared_memory.has_value() != 1) {
    return Invalid(
        "it needs exactly one of 'data' and the parameters binary_data_size and "
        "shared_memory_region");
  }
  if (input.shared_memory) return absl::OkStatus();
  SENNIT_ASSIGN_OR_RETURN(
      input.bytes, binary_size ? TakeBinary(*binary_size, binary) : DecodeData(*data, input, body));
  return absl::OkStatus();
}

absl::Status DecodeOutput(const JsonValue& tensor, std::string_view name, InferBody& body) {
  Request::Output& output = body.request.outputs.emplace_back();
  output.name = name;
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* parameters, tensor.Object("parameters"));
  SENNIT_ASSIGN_OR_RETURN(output.shared_memory, DecodeSharedMemory(*parameters));
  SENNIT_ASSIGN_OR_RETURN(const auto classes, parameters->Count("classification"));
  if (classes) output.classification = Saturated(*classes);
  SENNIT_ASSIGN_OR_RETURN(const auto binary, parameters->Bool("binary_data"));
  body.format.binary.push_back(binary.value_or(body.format.all_binary));
  return absl::OkStatus();
}

// Calls `decode(tensor, name)` for each of the root's "inputs" or "outputs", as `role` says.
absl::Status ForEachTensor(const JsonValue& root, const std::string& role, const auto& decode) {
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* tensors, root.Array(role + "s"));
  for (const JsonValue& tensor : tensors->items) {
    SENNIT_ASSIGN_OR_RETURN(const auto name, tensor.String("name"));
    if (!name) return Invalid("each of '%ss' must be an object with a 'name'", role);
    if (const absl::Status status = decode(tensor, *name); !status.ok()) {
      return WithContext(status, absl::StrFormat("%s '%s'", role, *name));
    }
  }
  return absl::OkStatus();
}

absl::Status DecodeParameters(const JsonValue& root, InferBody& body) {
  SENNIT_ASSIGN_OR_RETURN(const auto id, root.String("id"));
  body.format.id = body.request.id = id.value_or("");
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* parameters, root.Object("parameters"));
  SENNIT_ASSIGN_OR_RETURN(const auto priority, parameters->Count("priority"));
  body.request.priority = priority.value_or(0);
  SENNIT_ASSIGN_OR_RETURN(const auto timeout, parameters->Count("timeout"));
  body.request.queue_timeout = std::chrono::microseconds(Saturated(timeout.value_or(0)));
  SENNIT_ASSIGN_OR_RETURN(const auto all_binary, parameters->Bool("binary_data_output"));
  body.format.all_binary = all_binary.value_or(false);
  return absl::OkStatus();
}

absl::Status DecodeJson(std::string json, RawBytes binary, InferBody& body) {
  SENNIT_ASSIGN_OR_RETURN(body.json, JsonDocument::Parse(std::move(json)));
  const JsonValue& root = body.json.root();
  SENNIT_RETURN_IF_ERROR(DecodeParameters(root, body));
  if (root.Find("inputs") == nullptr) return Invalid("the request has no 'inputs'");
  SENNIT_RETURN_IF_ERROR(
      ForEachTensor(root, "input", [&](const JsonValue& tensor, std::string_view name) {
        return DecodeInput(tensor, name, binary, body);
      }));
  if (!binary.empty()) {
    return Invalid("%d bytes after the JSON belong to no input's binary_data_size", binary.size());
  }
  return ForEachTensor(root, "output", [&](const JsonValue& tensor, std::string_view name) {
    return DecodeOutput(tensor, name, body);
  });
}

void AppendOutputHead(const Reply::Output& output, std::string& json) {
  json += R"({"name":)";
  AppendJsonString(output.name, json);
  absl::StrAppendFormat(&json, R"(,"datatype":"%s","shape":%s)", ToString(output.tensor.type()),
                        ToString(output.tensor.shape()));
}

// Adds the bytes that must follow the JSON to `binaries`.
absl::Status AppendOutputs(const Reply& reply, const ReplyFormat& format, std::string& json,
                           std::vector<RawBytes>& binaries) {
  json += '[';
  for (size_t i = 0; i < reply.outputs.size(); ++i) {
    const auto& output = reply.outputs[i];
    AppendOutputHead(output, json);
    if (output.in_shared_memory) {
      // Triton's C++ client takes an output with any parameters for a binary one.
    } else if (format.binary.empty() ? format.all_binary : format.binary[i]) {
      absl::StrAppendFormat(&json, R"(,"parameters":{"binary_data_size":%d})",
                            binaries.emplace_back(output.tensor.bytes()).size());
    } else {
      json += R"(,"data":)";
      SENNIT_RETURN_IF_ERROR(
          WithContext(AppendJsonTensor(output.tensor, json), "output '" + output.name + "'"));
    }
    json += "},";
  }
  CloseJson(']', json);
  return absl::OkStatus();
}

}  // namespace

bool IsPlainFile(const HttpRequest& head, std::string_view body) {
  // The last is the first byte of a byte order mark.
  constexpr std::string_view kJsonStarts = "{ \t\r\n\xEF";
  return head.header("inference-header-content-length").empty() && !body.empty() &&
         kJsonStarts.find(body.front()) == std::string_view::npos;
}

void DecodePlainFile(const HttpRequest& head, std::string body, InferBody& decoded) {
  decoded.format.coding = ChooseCoding(head.header("accept-encoding"));
  decoded.is_bare = true;
  decoded.request.inputs.push_back({.bytes = Keep(std::move(body), decoded)});
}

absl::Status DecodeInferBody(const HttpRequest& head, std::string body, InferBody& decoded) {
  decoded.format.coding = ChooseCoding(head.header("accept-encoding"));
  const std::string declared(head.header("inference-header-content-length"));
  size_t json_bytes = body.size();
  if (!declared.empty() && (!absl::SimpleAtoi(declared, &json_bytes) || json_bytes > body.size())) {
    return Invalid("%s is '%s', but must be from 0 to the body's %d bytes", kHeaderLength, declared,
                   body.size());
  }
  if (!declared.empty() && json_bytes == 0) {
    DecodePlainFile(head, std::move(body), decoded);
    decoded.format.all_binary = true;
    return absl::OkStatus();
  }
  if (body.starts_with("\xFF\xD8\xFF") || body.starts_with("\x89PNG")) {
    return Invalid(
        "the body is an image, which needs a model whose only input is BYTES; see `sennit deploy "
        "--image-input`");
  }
  if (json_bytes == body.size()) return DecodeJson(std::move(body), {}, decoded);
  std::string json = body.substr(0, json_bytes);
  const RawBytes binary = Keep(std::move(body), decoded).subspan(json_bytes);
  return DecodeJson(std::move(json), binary, decoded);
}

absl::Status DescribeBareInput(std::string_view name, DataType type, Shape shape, bool batched,
                               InferBody& body) {
  Request::Input& input = body.request.inputs.front();
  input.name = body.buffers.emplace_back(name);
  input.type = type;
  if (batched && std::ranges::count(shape, -1) > 1) shape.front() = 1;
  if (std::ranges::count(shape, -1) > 1) {
    return Invalid("with a %s of 0, the shape of input '%s' cannot be told from its size: it is %s",
                   kHeaderLength, name, ToString(shape));
  }
  if (type == DataType::kBytes) {
    std::string element;
    AppendBytesElement(body.buffers.front(), element);
    input.bytes = Keep(std::move(element), body);
  }
  if (const auto axis = std::ranges::find(shape, -1); axis != shape.end()) {
    *axis = 1;
    SENNIT_RETURN_IF_ERROR(CheckShape(shape));
    const size_t slice_bytes = ElementCount(shape) * ElementSize(type);
    if (slice_bytes > 0) *axis = static_cast<int64_t>(input.bytes.size() / slice_bytes);
  }
  input.shape = std::move(shape);
  return absl::OkStatus();
}

absl::Status DecodeBareQuery(std::string_view query, const std::vector<std::string>& outputs,
                             InferBody& body) {
  constexpr std::string_view kKey = "classification=";
  const std::vector<std::string> parameters = absl::StrSplit(std::string(query), '&');
  const auto given = std::ranges::find_if(
      parameters, [&](const std::string& parameter) { return parameter.starts_with(kKey); });
  if (given == parameters.end()) return absl::OkStatus();
  const std::string text = given->substr(kKey.size());
  const std::optional<int64_t> count = ParseJsonInteger<int64_t>(text);
  if (!count) return Invalid("classification must be a whole number, not '%s'", text);
  for (const std::string& name : outputs) {
    body.request.outputs.push_back(
        {.name = body.buffers.emplace_back(name), .classification = count});
  }
  return absl::OkStatus();
}

absl::StatusOr<HttpResponse> EncodeInferBody(const Reply& reply, const ReplyFormat& format) {
  HttpResponse response{.body = R"({"model_name":)"};
  std::string& body = response.body;
  AppendJsonString(reply.model, body);
  absl::StrAppendFormat(&body, R"(,"model_version":"%d",)", reply.version);
  if (!format.id.empty()) {
    body += R"("id":)";
    AppendJsonString(format.id, body);
    body += ',';
  }
  body += R"("outputs":)";
  std::vector<RawBytes> binaries;
  SENNIT_RETURN_IF_ERROR(AppendOutputs(reply, format, body, binaries));
  body += '}';
  if (!binaries.empty()) {
    response.content_type = "application/octet-stream";
    response.headers.emplace_back(kHeaderLength, std::to_string(body.size()));
  }
  for (const RawBytes bytes : binaries) {
    body.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  // A shorter body fits in one packet anyway.
  constexpr size_t kMinCompressedBytes = 1024;
  if (!format.coding.empty() && body.size() >= kMinCompressedBytes) {
    SENNIT_ASSIGN_OR_RETURN(body, Compress(body, format.coding));
    response.headers.emplace_back("Content-Encoding", format.coding);
  }
  return response;
}

}  // namespace sennit::server

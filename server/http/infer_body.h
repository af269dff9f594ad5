// The bodies of `/infer`: JSON, which the binary extension follows with the tensors' raw bytes.
// Nothing here does I/O or knows the server's state.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/http/json.h"
#include "server/http/message.h"
#include "server/inference/request.h"

namespace sennit::server {

// How a client wants its reply.
struct ReplyFormat {
  std::string id;
  // For each requested output, whether it is binary. If it is empty, `all_binary` decides.
  std::vector<bool> binary;
  bool all_binary = false;
  // Of `ChooseCoding`.
  std::string_view coding;
};

struct InferBody {
  // Decoding leaves its model, version and cancellation alone. It points into the members below.
  Request request;
  ReplyFormat format;
  // The body is the one input, which awaits `DescribeBareInput`.
  bool is_bare = false;

  JsonDocument json;
  std::list<std::string> buffers;
};

// Fills an empty `decoded`. After an error it has the request's id, if that could be read. `body`
// has been through `Decompress`, and `head` gives only the headers.
absl::Status DecodeInferBody(const HttpRequest& head, std::string body, InferBody& decoded);

// Whether the body has no header length and cannot be JSON, as when `curl` posts an image.
bool IsPlainFile(const HttpRequest& head, std::string_view body);
// In place of `DecodeInferBody`: the file is a bare input, and the reply is all JSON.
void DecodePlainFile(const HttpRequest& head, std::string body, InferBody& decoded);

// Gives a bare input the name, type and shape of a model's only input. `shape` has -1 for an axis
// of any size. One such axis takes its size from the bytes; beside it, a batch has one row. BYTES
// are a single element.
absl::Status DescribeBareInput(std::string_view name, DataType type, Shape shape, bool batched,
                               InferBody& body);

// A bare request has no JSON for parameters. Its query's "classification=K" is for all `outputs`.
absl::Status DecodeBareQuery(std::string_view query, const std::vector<std::string>& outputs,
                             InferBody& body);

absl::StatusOr<HttpResponse> EncodeInferBody(const Reply& reply, const ReplyFormat& format);

}  // namespace sennit::server

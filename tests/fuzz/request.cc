// Fuzzes an inference request, from its bytes through the checks to the reply of a model that
// echoes it. The input's start says what it is:
//   "POST"  all that a client writes to the HTTP port
//   "{"     a JSON body, and after a NUL its binary part, so that no length has to be kept right
//   else    a gRPC message
#include <google/protobuf/stubs/logging.h>

#include "graph/core/status.h"
#include "server/http/compression.h"
#include "server/http/infer_body.h"
#include "server/http/transport/request_reader.h"
#include "server/inference/admission.h"
#include "server/inference/classification.h"
#include "server/protocol/infer_message.h"
#include "tests/fuzz/message_mutator.h"

namespace sennit::server {
namespace {

constexpr size_t kMaxBodyBytes = size_t{64} << 10;

// A request with one input meets a model that takes its type in any shape.
Signature SignatureFor(const Request& request) {
  const Dim batch = Dim::Symbol(0);
  Signature signature{.inputs = {{"x", DataType::kFloat32, Dims{batch, 2}},
                                 {"mask", DataType::kInt64, Dims{batch}}},
                      .symbols = {"batch"}};
  if (request.inputs.size() == 1) signature.inputs = {{"x", request.inputs[0].type}};
  signature.outputs = signature.inputs;
  return signature;
}

absl::StatusOr<Reply> Echo(const Request& request) {
  static const std::vector<std::string> kLabels = {"first", "second"};
  const Signature signature = SignatureFor(request);
  const ClientRegions regions(/*allowed=*/false);
  SENNIT_ASSIGN_OR_RETURN(const auto selected, SelectOutputs(request, signature, regions));
  SENNIT_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs,
                          StageInputs(request, signature, {}, regions, Tensor::Allocate));
  Reply reply{.model = "m", .version = 1};
  for (const SelectedOutput& output : selected) {
    Tensor tensor = inputs[output.index];
    if (output.classification) {
      SENNIT_ASSIGN_OR_RETURN(tensor,
                              Classify(tensor, tensor.rank() > 1, *output.classification, kLabels));
    }
    reply.outputs.push_back({signature.outputs[output.index].name, std::move(tensor)});
  }
  return reply;
}

absl::Status AnswerMessage(const std::string& bytes) {
  inference::ModelInferRequest message;
  if (!message.ParseFromString(bytes)) return Invalid("not a message");
  Conversions conversions;
  SENNIT_ASSIGN_OR_RETURN(const Request request, DecodeRequest(message, conversions));
  SENNIT_ASSIGN_OR_RETURN(const Reply reply, Echo(request));
  inference::ModelInferResponse response;
  return EncodeReply(reply, response);
}

absl::Status AnswerHttp(const HttpRequest& request) {
  SENNIT_ASSIGN_OR_RETURN(
      std::string body,
      Decompress(request.body, request.header("content-encoding"), kMaxBodyBytes));
  InferBody decoded;
  SENNIT_RETURN_IF_ERROR(DecodeInferBody(request, std::move(body), decoded));
  if (decoded.is_bare) {
    SENNIT_RETURN_IF_ERROR(DescribeBareInput("x", DataType::kFloat32, {-1, -1, 2}, true, decoded));
    SENNIT_RETURN_IF_ERROR(DecodeBareQuery(request.query, {"x"}, decoded));
  }
  SENNIT_ASSIGN_OR_RETURN(const Reply reply, Echo(decoded.request));
  return EncodeInferBody(reply, decoded.format).status();
}

absl::Status AnswerConnection(std::string bytes) {
  RequestReader reader(kMaxBodyBytes);
  if (reader.ReadHead(bytes) || !reader.is_header_done() || reader.ReadBody(bytes) ||
      !reader.is_done()) {
    return Invalid("not a whole request");
  }
  return AnswerHttp(reader.request());
}

absl::Status AnswerBody(std::string bytes) {
  HttpRequest request;
  if (const size_t end = bytes.find('\0'); end != std::string::npos) {
    request.headers["inference-header-content-length"] = std::to_string(end);
    bytes.erase(end, 1);
  }
  request.body = std::move(bytes);
  return AnswerHttp(request);
}

absl::Status Answer(const std::string& input) {
  if (input.starts_with("POST")) return AnswerConnection(input);
  return input.starts_with('{') ? AnswerBody(input) : AnswerMessage(input);
}

}  // namespace
}  // namespace sennit::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer quiet;
  const absl::Status status = sennit::server::Answer({reinterpret_cast<const char*>(data), size});
  // An error quotes the request.
  if (!status.ok()) sennit::server::ErrorResponse(400, std::string(status.message()));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return sennit::fuzz::MutateMessage(data, size, max_size, seed);
}

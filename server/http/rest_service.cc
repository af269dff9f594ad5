#include "server/http/rest_service.h"

#include <algorithm>
#include <utility>

#include "graph/core/status.h"
#include "server/access/access.h"
#include "server/http/compression.h"
#include "server/http/infer_body.h"
#include "server/http/origin.h"
#include "server/http/router.h"
#include "server/inference/request_path.h"
#include "server/protocol/control.h"

namespace sennit::server {
namespace {

// Up to these sizes, a body is decoded or encoded on the thread that has it.
constexpr size_t kSmallRequestBytes = 32 << 10;
constexpr size_t kSmallReplyBytes = 4 << 10;
// Later admin calls wait their turn.
constexpr unsigned kAdminThreads = 8;

// Triton's, where it has one.
int HttpStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kInternal:
    case absl::StatusCode::kDataLoss:
      return 500;
    case absl::StatusCode::kUnimplemented:
      return 501;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kAborted:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 400;
  }
}

HttpResponse OrFailure(absl::StatusOr<HttpResponse> response) {
  return response.ok() ? *std::move(response) : FailureResponse(response.status());
}

HttpResponse DecompressionFailure(const absl::Status& error) {
  HttpResponse response = FailureResponse(error);
  if (absl::IsResourceExhausted(error)) response.status = 413;
  if (absl::IsUnimplemented(error)) response.status = 415;
  return response;
}

absl::Status Authorize(const Access& access, Route::Kind kind, const HttpRequest& head) {
  if (kind == Route::Kind::kHealth) return CheckHasNoBody(head, "a health check");
  const Right right = kind == Route::Kind::kAdmin ? Right::kAdmin : Right::kInference;
  SENNIT_RETURN_IF_ERROR(access.Check(right, head.header("authorization")));
  if (kind != Route::Kind::kAdmin && kind != Route::Kind::kSharedMemory) return absl::OkStatus();
  return CheckOrigin(head, /*needs_token=*/!access.Check(right, "").ok());
}

absl::StatusOr<HttpResponse> AnswerCall(const Control& control, const RouteMatch& match,
                                        std::string body) {
  if (match.route->request.name.empty()) body.clear();
  SENNIT_ASSIGN_OR_RETURN(const JsonDocument json, JsonDocument::Parse(std::move(body)));
  return match.route->answer(control, match.path, json.root());
}

bool TakesFiles(const Control& control, const PathValues& path) {
  const auto model = control.ModelMetadata(AboutModel<inference::ModelMetadataRequest>(path));
  return model.ok() && model->inputs_size() == 1 &&
         DataTypeFromName(model->inputs(0).datatype()) == DataType::kBytes;
}

bool IsSmall(const Reply& reply) {
  size_t bytes = 0;
  for (const auto& output : reply.outputs) bytes += output.tensor.bytes().size();
  return bytes <= kSmallReplyBytes;
}

}  // namespace

HttpResponse FailureResponse(const absl::Status& error) {
  HttpResponse response = ErrorResponse(HttpStatusOf(error.code()), std::string(error.message()));
  if (absl::IsUnauthenticated(error)) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

absl::Status CheckHasNoBody(const HttpRequest& head, std::string_view what) {
  const std::string_view length = head.header("content-length");
  if (length.find_first_not_of('0') == std::string_view::npos &&
      head.header("transfer-encoding").empty()) {
    return absl::OkStatus();
  }
  return Invalid("%s takes no body", what);
}

RestService::RestService(const RequestPath& request_path, const Control& control,
                         const Access& access, size_t max_inflated_bytes)
    : request_path_(request_path),
      control_(control),
      access_(access),
      max_inflated_bytes_(max_inflated_bytes),
      computing_(std::clamp(std::thread::hardware_concurrency(), 2U, 16U)),
      administering_(kAdminThreads) {}

std::optional<HttpResponse> RestService::Screen(const HttpRequest& head) const {
  auto found = FindRoute(head);
  if (auto* refusal = std::get_if<HttpResponse>(&found)) return std::move(*refusal);
  const absl::Status allowed = Authorize(access_, std::get<RouteMatch>(found).route->kind, head);
  return allowed.ok() ? std::nullopt : std::optional(FailureResponse(allowed));
}

void RestService::Handle(HttpRequest request, Responder respond) {
  RouteMatch match = std::get<RouteMatch>(FindRoute(request));
  const Route::Kind kind = match.route->kind;
  const bool is_small =
      request.body.size() <= kSmallRequestBytes && request.header("content-encoding").empty();
  if (kind == Route::Kind::kHealth || (kind == Route::Kind::kInfer && is_small)) {
    Run(match, request, respond);
    return;
  }
  TaskPool& pool = kind == Route::Kind::kAdmin ? administering_ : computing_;
  pool.Submit([this, match = std::move(match), request = std::move(request),
               respond = std::move(respond)]() mutable { Run(match, request, respond); });
}

void RestService::Run(const RouteMatch& match, HttpRequest& request, const Responder& respond) {
  absl::StatusOr<std::string> body =
      Decompress(std::move(request.body), request.header("content-encoding"), max_inflated_bytes_);
  const bool is_inference = match.route->kind == Route::Kind::kInfer;
  if (!body.ok()) {
    const Request unread{.model = match.path.model, .version = match.path.version};
    respond(DecompressionFailure(is_inference ? request_path_.Refuse(unread, body.status())
                                              : body.status()));
  } else if (is_inference) {
    Infer(match.path, request, *std::move(body), respond);
  } else {
    respond(OrFailure(AnswerCall(control_, match, *std::move(body))));
  }
}

void RestService::Infer(const PathValues& path, const HttpRequest& head, std::string body,
                        const Responder& respond) {
  InferBody decoded;
  Request& request = decoded.request;
  request.model = path.model;
  request.version = path.version;
  request.cancel = head.cancel;
  absl::Status status;
  if (IsPlainFile(head, body) && TakesFiles(control_, path)) {
    DecodePlainFile(head, std::move(body), decoded);
  } else {
    status = DecodeInferBody(head, std::move(body), decoded);
  }
  if (status.ok() && decoded.is_bare) status = CompleteBareRequest(path, head.query, decoded);
  if (!status.ok()) {
    respond(FailureResponse(request_path_.Refuse(request, status)));
    return;
  }
  request_path_.Infer(
      request, [this, respond, format = std::move(decoded.format)](absl::StatusOr<Reply> reply) {
        if (!reply.ok()) {
          respond(FailureResponse(reply.status()));
        } else if (IsSmall(*reply)) {
          respond(OrFailure(EncodeInferBody(*reply, format)));
        } else {
          computing_.Submit([respond, format, large = *std::move(reply)] {
            respond(OrFailure(EncodeInferBody(large, format)));
          });
        }
      });
}

absl::Status RestService::CompleteBareRequest(const PathValues& path, std::string_view query,
                                              InferBody& body) const {
  SENNIT_ASSIGN_OR_RETURN(
      const auto model, control_.ModelMetadata(AboutModel<inference::ModelMetadataRequest>(path)));
  SENNIT_ASSIGN_OR_RETURN(const auto settings,
                          control_.ModelConfig(AboutModel<inference::ModelConfigRequest>(path)));
  if (model.inputs_size() != 1) {
    return Invalid("an Inference-Header-Content-Length of 0 needs a model with one input, not %d",
                   model.inputs_size());
  }
  std::vector<std::string> outputs;
  for (const auto& output : model.outputs()) outputs.push_back(output.name());
  SENNIT_RETURN_IF_ERROR(DecodeBareQuery(query, outputs, body));
  const auto& input = model.inputs(0);
  return DescribeBareInput(
      input.name(), DataTypeFromName(input.datatype()).value_or(DataType::kUndefined),
      {input.shape().begin(), input.shape().end()}, settings.config().max_batch_size() > 0, body);
}

}  // namespace sennit::server

#include "server/grpc/infer_codec.h"

#include <utility>

#include "server/protocol/infer_message.h"

namespace sennit::server {

void InferMessage(const RequestPath& path, const inference::ModelInferRequest& request,
                  inference::ModelInferResponse& response, std::stop_token cancel,
                  std::optional<std::chrono::steady_clock::time_point> needed_by,
                  std::function<void(const absl::Status&)> done) {
  response.set_id(request.id());
  response.set_model_name(request.model_name());
  Conversions conversions;
  absl::StatusOr<Request> decoded = DecodeRequest(request, conversions);
  if (!decoded.ok()) {
    done(path.Refuse({request.id(), request.model_name(), request.model_version()},
                     decoded.status()));
    return;
  }
  decoded->cancel = std::move(cancel);
  decoded->needed_by = needed_by;
  path.Infer(*decoded, [&response, done = std::move(done)](const absl::StatusOr<Reply>& reply) {
    done(reply.ok() ? EncodeReply(*reply, response) : reply.status());
  });
}

}  // namespace sennit::server

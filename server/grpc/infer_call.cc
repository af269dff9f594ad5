#include <algorithm>
#include <chrono>
#include <optional>

#include "server/grpc/infer_calls.h"
#include "server/grpc/infer_codec.h"

namespace sennit::server {
namespace {

// One that is over a day away is as good as none.
std::optional<std::chrono::steady_clock::time_point> DeadlineOf(const Call& call) {
  const auto now = std::chrono::system_clock::now();
  if (call.deadline() > now + std::chrono::days(1)) return std::nullopt;
  return std::chrono::steady_clock::now() + (std::max(call.deadline(), now) - now);
}

struct InferMessages {
  std::optional<inference::ModelInferRequest> request;
  inference::ModelInferResponse response;
};

}  // namespace

void ServeInfer(const std::shared_ptr<Call>& call, const RequestPath& path) {
  const auto messages = std::make_shared<InferMessages>();
  call->ReadRequest(messages->request.emplace(), [call, messages, &path] {
    InferMessage(path, *messages->request, messages->response, call->ended(), DeadlineOf(*call),
                 [call, messages](const absl::Status& status) {
                   if (status.ok()) {
                     call->Reply(messages->response);
                   } else {
                     call->Finish(status);
                   }
                 });
    // Otherwise every queued input would be in memory twice.
    messages->request.reset();
  });
}

}  // namespace sennit::server

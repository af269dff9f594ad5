#include <algorithm>
#include <chrono>
#include <optional>

#include "server/grpc/infer_calls.h"
#include "server/grpc/infer_codec.h"
#include "server/grpc/wire.h"

namespace sennit::server {
namespace {

// One that is over a day away is as good as none.
std::optional<std::chrono::steady_clock::time_point> DeadlineOf(const grpc::ServerContext& call) {
  const auto now = std::chrono::system_clock::now();
  if (call.deadline() > now + std::chrono::days(1)) return std::nullopt;
  return std::chrono::steady_clock::now() + (std::max(call.deadline(), now) - now);
}

class InferCall final : public QueuedCall {
 public:
  InferCall(QueuedInferenceService& service, const RequestPath& path)
      : service_(service), path_(path) {}

 private:
  void Await(grpc::ServerCompletionQueue* queue, void* tag) override {
    service_.RequestModelInfer(&context(), &request_.emplace(), &writer_, queue, queue, tag);
  }

  void OnStart() override {
    InferMessage(path_, *request_, response_, ended_.get_token(), DeadlineOf(context()),
                 [this, hold = shared_from_this()](const absl::Status& status) {
                   writer_.Finish(response_, ToGrpc(status), Then());
                 });
    // Otherwise every queued input would be in memory twice.
    request_.reset();
  }

  void OnEnd() override { ended_.request_stop(); }

  QueuedInferenceService& service_;
  const RequestPath& path_;
  std::optional<inference::ModelInferRequest> request_;
  inference::ModelInferResponse response_;
  grpc::ServerAsyncResponseWriter<inference::ModelInferResponse> writer_{&context()};
  std::stop_source ended_;
};

}  // namespace

std::shared_ptr<QueuedCall> MakeInferCall(QueuedInferenceService& service,
                                          const RequestPath& path) {
  return std::make_shared<InferCall>(service, path);
}

}  // namespace sennit::server

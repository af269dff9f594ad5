#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "graph/core/status.h"
#include "server/grpc/infer_calls.h"
#include "server/grpc/infer_codec.h"
#include "server/grpc/wire.h"

namespace sennit::server {
namespace {

// A stream reads on while its unanswered requests are below both.
constexpr size_t kWindowRequests = 64;
constexpr size_t kWindowBytes = size_t{64} << 20;

// Operations are started under the lock, which keeps any from starting after `Finish`.
class InferStream final : public QueuedCall {
 public:
  InferStream(QueuedInferenceService& service, const RequestPath& path, std::stop_token shutdown)
      : service_(service), path_(path), shutdown_(std::move(shutdown)) {}

 private:
  // A request that has been read, until its reply has been written.
  struct Exchange {
    size_t request_bytes = 0;
    inference::ModelStreamInferResponse reply;
    // Set when the reply is complete.
    std::optional<absl::Status> result;
  };

  void Await(grpc::ServerCompletionQueue* queue, void* tag) override {
    service_.RequestModelStreamInfer(&context(), &messages_, queue, queue, tag);
  }

  void OnStart() override {
    const auto& metadata = context().client_metadata();
    const auto option = metadata.find("triton_grpc_error");
    Update([&] { error_ends_stream_ = option != metadata.end() && option->second == "true"; });
    on_shutdown_.emplace(shutdown_, [this] {
      Update([&] { StopReading({grpc::StatusCode::UNAVAILABLE, "the server is shutting down"}); });
    });
  }

  void OnEnd() override {
    Update([&] { cancelled_ = true; });
    // Nobody will read the replies that are still to come.
    abandon_.request_stop();
  }

  void OnRead(bool ok) {
    if (ok) Submit();
    Update([&] {
      reading_ = false;
      if (!ok) StopReading(grpc::Status::OK);
    });
  }

  void OnWritten(bool ok) {
    Update([&] {
      writing_ = false;
      window_bytes_ -= exchanges_.front()->request_bytes;
      exchanges_.pop_front();
      if (!ok) cancelled_ = true;
    });
  }

  static void CompleteReply(const absl::Status& status,
                            inference::ModelStreamInferResponse& reply) {
    auto& parameters = *reply.mutable_infer_response()->mutable_parameters();
    parameters["triton_final_response"].set_bool_param(true);
    if (status.ok()) return;
    parameters["sennit_status_code"].set_int64_param(static_cast<int64_t>(status.code()));
    // Triton's clients pass on nothing but this text.
    const std::string& id = reply.infer_response().id();
    reply.set_error_message(
        WireMessage(id.empty() ? status : WithContext(status, "request '" + id + "'")));
  }

  void Submit() {
    const auto exchange = std::make_shared<Exchange>();
    exchange->request_bytes = request_.ByteSizeLong();
    {
      const std::lock_guard lock(mutex_);
      if (finished_ || ending_) return;
      exchanges_.push_back(exchange);
      window_bytes_ += exchange->request_bytes;
    }
    InferMessage(path_, request_, *exchange->reply.mutable_infer_response(), abandon_.get_token(),
                 std::nullopt,
                 [this, hold = shared_from_this(), exchange](const absl::Status& status) {
                   CompleteReply(status, exchange->reply);
                   Update([&] { exchange->result = status; });
                 });
  }

  void StopReading(const grpc::Status& ending) {
    if (!ending_) ending_ = ending;
  }

  // Makes a change under the lock, and starts whatever it allows.
  void Update(const auto& change) {
    const std::lock_guard lock(mutex_);
    change();
    if (!finished_ && !writing_) WriteOrFinish();
    if (finished_ || reading_ || ending_ || cancelled_) return;
    if (exchanges_.size() < kWindowRequests && window_bytes_ < kWindowBytes) {
      reading_ = true;
      messages_.Read(&request_, Then([this](bool ok) { OnRead(ok); }));
    }
  }

  void WriteOrFinish() {
    if (cancelled_) {
      End(grpc::Status::CANCELLED);
    } else if (exchanges_.empty()) {
      if (ending_) End(*ending_);
    } else if (const Exchange& next = *exchanges_.front(); next.result) {
      if (error_ends_stream_ && !next.result->ok()) {
        End(ToGrpc(*next.result));
      } else {
        writing_ = true;
        messages_.Write(next.reply, Then([this](bool ok) { OnWritten(ok); }));
      }
    }
  }

  void End(const grpc::Status& status) {
    finished_ = true;
    messages_.Finish(status, Then());
  }

  QueuedInferenceService& service_;
  const RequestPath& path_;
  const std::stop_token shutdown_;
  grpc::ServerAsyncReaderWriter<inference::ModelStreamInferResponse, inference::ModelInferRequest>
      messages_{&context()};
  std::stop_source abandon_;
  // Belongs to the read in progress.
  inference::ModelInferRequest request_;

  std::mutex mutex_;
  std::deque<std::shared_ptr<Exchange>> exchanges_;
  size_t window_bytes_ = 0;
  // How the call will end, once no more requests are taken.
  std::optional<grpc::Status> ending_;
  bool error_ends_stream_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool cancelled_ = false;
  bool finished_ = false;

  // Last, so that the destructor waits for it while the rest is whole.
  std::optional<std::stop_callback<std::function<void()>>> on_shutdown_;
};

}  // namespace

std::shared_ptr<QueuedCall> MakeInferStream(QueuedInferenceService& service,
                                            const RequestPath& path, std::stop_token shutdown) {
  return std::make_shared<InferStream>(service, path, std::move(shutdown));
}

}  // namespace sennit::server

#include "server/grpc/infer_stream.h"

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "graph/core/status.h"
#include "server/grpc/infer_codec.h"
#include "server/grpc/wire.h"

namespace sennit::server {
namespace {

// A stream reads on while its unanswered requests are below both.
constexpr size_t kWindowRequests = 64;
constexpr size_t kWindowBytes = size_t{64} << 20;

// gRPC never runs a server's reactions inside the call that starts an operation, so operations are
// started under the lock. That keeps any from starting after `Finish`.
class InferStream final : public InferStreamReactor {
 public:
  InferStream(const RequestPath& path, bool error_ends_stream)
      : path_(path), error_ends_stream_(error_ends_stream) {}

  void Start(std::shared_ptr<InferStream> self, const std::stop_token& shutdown) {
    self_ = std::move(self);
    on_shutdown_.emplace(shutdown, [this] {
      Update([&] { StopReading({grpc::StatusCode::UNAVAILABLE, "the server is shutting down"}); });
    });
    Update([] {});
  }

  void OnReadDone(bool ok) override {
    if (ok) Submit();
    Update([&] {
      reading_ = false;
      if (!ok) StopReading(grpc::Status::OK);
    });
  }

  void OnWriteDone(bool ok) override {
    Update([&] {
      writing_ = false;
      window_bytes_ -= exchanges_.front()->request_bytes;
      exchanges_.pop_front();
      if (!ok) cancelled_ = true;
    });
  }

  void OnCancel() override {
    Update([&] { cancelled_ = true; });
  }

  void OnDone() override {
    // Nobody will read the replies that are still to come.
    abandon_.request_stop();
    // Waits for a running shutdown callback. Replies still being made keep the stream alive.
    on_shutdown_.reset();
    {
      const std::lock_guard wait_for_finish(mutex_);
    }
    self_.reset();
  }

 private:
  // A request that has been read, until its reply has been written.
  struct Exchange {
    size_t request_bytes = 0;
    inference::ModelStreamInferResponse reply;
    // Set when the reply is complete.
    std::optional<absl::Status> result;
  };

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
                 [self = self_, exchange](const absl::Status& status) {
                   CompleteReply(status, exchange->reply);
                   self->Update([&] { exchange->result = status; });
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
      StartRead(&request_);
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
        StartWrite(&next.reply);
      }
    }
  }

  void End(const grpc::Status& status) {
    finished_ = true;
    Finish(status);
  }

  const RequestPath& path_;
  const bool error_ends_stream_;
  // gRPC's reference, until `OnDone`.
  std::shared_ptr<InferStream> self_;
  std::optional<std::stop_callback<std::function<void()>>> on_shutdown_;
  std::stop_source abandon_;
  // Belongs to the read in progress.
  inference::ModelInferRequest request_;

  std::mutex mutex_;
  std::deque<std::shared_ptr<Exchange>> exchanges_;
  size_t window_bytes_ = 0;
  // How the call will end, once no more requests are taken.
  std::optional<grpc::Status> ending_;
  bool reading_ = false;
  bool writing_ = false;
  bool cancelled_ = false;
  bool finished_ = false;
};

}  // namespace

InferStreamReactor* StartInferStream(const grpc::CallbackServerContext& context,
                                     const RequestPath& path, const std::stop_token& shutdown) {
  const auto& metadata = context.client_metadata();
  const auto option = metadata.find("triton_grpc_error");
  const auto stream =
      std::make_shared<InferStream>(path, option != metadata.end() && option->second == "true");
  stream->Start(stream, shutdown);
  return stream.get();
}

}  // namespace sennit::server

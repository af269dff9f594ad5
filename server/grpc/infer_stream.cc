#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "graph/core/status.h"
#include "server/grpc/infer_calls.h"
#include "server/grpc/infer_codec.h"
#include "server/protocol/wire.h"

namespace sennit::server {
namespace {

// A stream reads on while its unanswered requests are below both.
constexpr size_t kWindowRequests = 64;
constexpr size_t kWindowBytes = size_t{64} << 20;

// Operations are started under the lock, which keeps any from starting after `Finish`.
class InferStream final : public std::enable_shared_from_this<InferStream> {
 public:
  InferStream(std::shared_ptr<Call> call, const RequestPath& path)
      : call_(std::move(call)),
        path_(path),
        error_ends_stream_(call_->header("triton_grpc_error") == "true") {}

  // From here on, the operations under way keep it alive until it has finished.
  void Start(const std::stop_token& shutdown) {
    Update([] {});
    on_shutdown_.emplace(shutdown, [this] {
      Update([&] { StopReading(absl::UnavailableError("the server is shutting down")); });
    });
  }

 private:
  // A request that has been read, until its reply has been written.
  struct Exchange {
    size_t request_bytes = 0;
    inference::ModelStreamInferResponse reply;
    // Set when the reply is complete.
    std::optional<absl::Status> result;
  };

  void OnRead(const absl::Status& status) {
    if (status.ok()) Submit();
    Update([&] {
      reading_ = false;
      if (!status.ok()) StopReading(absl::IsOutOfRange(status) ? absl::OkStatus() : status);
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
      if (finished_ || ending_ || cancelled_) return;
      exchanges_.push_back(exchange);
      window_bytes_ += exchange->request_bytes;
    }
    InferMessage(path_, request_, *exchange->reply.mutable_infer_response(), call_->ended(),
                 std::nullopt,
                 [this, hold = shared_from_this(), exchange](const absl::Status& status) {
                   CompleteReply(status, exchange->reply);
                   Update([&] { exchange->result = status; });
                 });
  }

  void StopReading(const absl::Status& ending) {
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
      call_->Read(request_, Call::Patience::kUnlimited,
                  std::bind_front(&InferStream::OnRead, shared_from_this()));
    }
  }

  void WriteOrFinish() {
    if (cancelled_) {
      End(absl::CancelledError());
    } else if (exchanges_.empty()) {
      if (ending_) End(*ending_);
    } else if (const Exchange& next = *exchanges_.front(); next.result) {
      if (error_ends_stream_ && !next.result->ok()) {
        End(*next.result);
      } else {
        writing_ = true;
        call_->Write(next.reply, std::bind_front(&InferStream::OnWritten, shared_from_this()));
      }
    }
  }

  void End(const absl::Status& status) {
    finished_ = true;
    call_->Finish(status);
  }

  const std::shared_ptr<Call> call_;
  const RequestPath& path_;
  const bool error_ends_stream_;
  // Belongs to the read in progress.
  inference::ModelInferRequest request_;

  std::mutex mutex_;
  std::deque<std::shared_ptr<Exchange>> exchanges_;
  size_t window_bytes_ = 0;
  // How the call will end, once no more requests are taken.
  std::optional<absl::Status> ending_;
  bool reading_ = false;
  bool writing_ = false;
  bool cancelled_ = false;
  bool finished_ = false;

  // Last, so that the destructor waits for it while the rest is whole.
  std::optional<std::stop_callback<std::function<void()>>> on_shutdown_;
};

}  // namespace

void ServeInferStream(const std::shared_ptr<Call>& call, const RequestPath& path,
                      const std::stop_token& shutdown) {
  std::make_shared<InferStream>(call, path)->Start(shutdown);
}

}  // namespace sennit::server

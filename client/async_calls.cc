#include "client/async_calls.h"

#include <grpcpp/alarm.h>

#include <unordered_set>
#include <utility>

#include "client/messages.h"

namespace sennit {

// Has exactly one event pending on the queue, of an attempt or of a pause, until it is over.
class AsyncCalls::Call {
 public:
  Call(Stub& stub, grpc::CompletionQueue& queue, const Client::Request& request, Attempts attempts,
       Client::Callback done)
      : stub_(stub),
        queue_(queue),
        request_(EncodeRequest(request)),
        done_(std::move(done)),
        attempts_(std::move(attempts)),
        abandoned_(request_.status()),
        on_stop_(request.stop, [this] { Cancel(); }) {}

  void Begin() {
    const std::lock_guard lock(mutex_);
    if (abandoned_.ok()) return Attempt();
    pause_.emplace(&queue_, CallDeadline::Clock::now(), this);
  }

  // After this, the call puts nothing new on the queue.
  void Cancel() {
    const std::lock_guard lock(mutex_);
    abandoned_.Update(CallCancelled());
    if (pause_) pause_->Cancel();
    if (context_) context_->TryCancel();
  }

  // Takes the pending event. Gives the result if the call is over.
  std::optional<absl::StatusOr<Client::Response>> Proceed() {
    const std::lock_guard lock(mutex_);
    if (!abandoned_.ok()) return abandoned_;
    if (pause_) {
      pause_.reset();
      Attempt();
    } else if (const auto next = attempts_.Record(outcome_)) {
      pause_.emplace(&queue_, *next, this);
    } else if (outcome_.ok()) {
      return DecodeResponse(response_);
    } else {
      return attempts_.result();
    }
    return std::nullopt;
  }

  const Client::Callback& done() const { return done_; }

 private:
  void Attempt() {
    // The reader lives in its context's memory.
    reader_.reset();
    context_.emplace().set_deadline(attempts_.deadline().end());
    reader_ = stub_.AsyncModelInfer(&*context_, *request_, &queue_);
    reader_->Finish(&response_, &outcome_, this);
  }

  Stub& stub_;
  grpc::CompletionQueue& queue_;
  const absl::StatusOr<inference::ModelInferRequest> request_;
  const Client::Callback done_;

  std::mutex mutex_;
  Attempts attempts_;
  // An error ends the call at its next event.
  absl::Status abandoned_;
  std::optional<grpc::Alarm> pause_;
  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncResponseReader<inference::ModelInferResponse>> reader_;
  inference::ModelInferResponse response_;
  grpc::Status outcome_;

  // Last, since it may use the rest for as long as it lives.
  const std::stop_callback<std::function<void()>> on_stop_;
};

struct AsyncCalls::Loop {
  void Run() {
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) {
      auto result = static_cast<Call*>(tag)->Proceed();
      if (!result) continue;
      const std::unique_ptr<Call> call(static_cast<Call*>(tag));
      {
        const std::lock_guard lock(mutex);
        calls.erase(call.get());
      }
      if (call->done()) call->done()(*std::move(result));
    }
  }

  grpc::CompletionQueue queue;
  std::mutex mutex;
  // Each is owned by its event on the queue.
  std::unordered_set<Call*> calls;
};

void AsyncCalls::Start(const Client::Request& request, const Attempts& attempts,
                       Client::Callback done) {
  std::call_once(started_, [this] {
    auto loop = std::make_shared<Loop>();
    thread_ = std::thread(&Loop::Run, loop);
    loop_ = std::move(loop);
  });
  auto* const call = new Call(stub_, loop_->queue, request, attempts, std::move(done));
  {
    const std::lock_guard lock(loop_->mutex);
    loop_->calls.insert(call);
  }
  call->Begin();
}

AsyncCalls::~AsyncCalls() {
  if (!loop_) return;
  {
    const std::lock_guard lock(loop_->mutex);
    for (Call* const call : loop_->calls) call->Cancel();
  }
  loop_->queue.Shutdown();
  thread_.get_id() == std::this_thread::get_id() ? thread_.detach() : thread_.join();
}

}  // namespace sennit

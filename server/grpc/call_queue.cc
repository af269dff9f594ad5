#include "server/grpc/call_queue.h"

#include <utility>

#include "server/sleep.h"

namespace sennit::server {
namespace {

constexpr std::chrono::milliseconds kStallPatrol{250};

}  // namespace

CallQueue::CallQueue(grpc::ServerBuilder& builder, const Connections& connections,
                     const Limits& limits)
    : connections_(connections),
      limits_(limits),
      queue_(builder.AddCompletionQueue()),
      open_queue_(queue_.get(), [](auto* open) { open->Shutdown(); }) {
  builder.RegisterAsyncGenericService(&service_);
}

void CallQueue::Start(int threads, CallHandler handler) {
  handler_ = std::move(handler);
  threads_.emplace_back([this](const std::stop_token& stop) { EndStalledCalls(stop); });
  for (int thread = 0; thread < threads; ++thread) {
    Expect(open_queue_);
    threads_.emplace_back([this] { React(); });
  }
}

void CallQueue::Stop() {
  open_queue_.reset();
  threads_.clear();
}

void CallQueue::Expect(const std::shared_ptr<grpc::ServerCompletionQueue>& open_queue) {
  const std::shared_ptr<Call> call(new Call(open_queue, limits_));
  void* const end = call->Then([call](bool /*ok*/) { call->ended_.request_stop(); });
  call->context_.AsyncNotifyWhenDone(end);
  void* const start = call->Then([this, call, end](bool started) {
    if (!started) {
      // gRPC tells of no end to a call that never started.
      delete static_cast<Call::Operation*>(end);
      return;
    }
    handler_(call);
    Expect(call->open_queue_);
    const std::lock_guard lock(mutex_);
    new_calls_.push_back(call);
  });
  service_.RequestCall(&call->context_, &call->stream_, queue_.get(), queue_.get(), start);
}

void CallQueue::React() {
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
    const std::unique_ptr<Call::Operation> operation(static_cast<Call::Operation*>(tag));
    operation->reaction(ok);
  }
}

void CallQueue::EndStalledCalls(const std::stop_token& stop) {
  std::vector<std::weak_ptr<Call>> calls;
  while (SleepUnlessStopped(stop, kStallPatrol)) {
    {
      const std::lock_guard lock(mutex_);
      calls.insert(calls.end(), new_calls_.begin(), new_calls_.end());
      new_calls_.clear();
    }
    std::erase_if(calls, [](const std::weak_ptr<Call>& call) { return call.expired(); });
    for (const std::weak_ptr<Call>& watched : calls) {
      if (const std::shared_ptr<Call> call = watched.lock()) call->EndIfStalled(connections_);
    }
  }
}

}  // namespace sennit::server

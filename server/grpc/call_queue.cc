#include "server/grpc/call_queue.h"

#include <algorithm>
#include <utility>

#include "server/sleep.h"

namespace sennit::server {
namespace {

constexpr std::chrono::milliseconds kStallPatrol{250};
constexpr std::chrono::milliseconds kDeliveryPoll{20};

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

void CallQueue::AwaitDelivery(std::chrono::steady_clock::time_point deadline) {
  while (std::chrono::steady_clock::now() < deadline &&
         std::ranges::any_of(LiveCalls(), &Call::IsSending)) {
    std::this_thread::sleep_for(kDeliveryPoll);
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
    calls_.push_back(call);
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

std::vector<std::shared_ptr<Call>> CallQueue::LiveCalls() {
  std::vector<std::shared_ptr<Call>> live;
  const std::lock_guard lock(mutex_);
  for (const std::weak_ptr<Call>& watched : calls_) {
    if (std::shared_ptr<Call> call = watched.lock()) live.push_back(std::move(call));
  }
  calls_.assign(live.begin(), live.end());
  return live;
}

void CallQueue::EndStalledCalls(const std::stop_token& stop) {
  while (SleepUnlessStopped(stop, kStallPatrol)) {
    for (const std::shared_ptr<Call>& call : LiveCalls()) call->EndIfStalled(connections_);
  }
}

}  // namespace sennit::server

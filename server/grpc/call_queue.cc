#include "server/grpc/call_queue.h"

#include <utility>

namespace sennit::server {
namespace {

// What a tag points to.
struct Operation {
  std::shared_ptr<QueuedCall> call;
  QueuedCall::Reaction reaction;
};

std::unique_ptr<Operation> TakeOperation(void* tag) {
  return std::unique_ptr<Operation>(static_cast<Operation*>(tag));
}

}  // namespace

void* QueuedCall::Then(Reaction reaction) {
  return new Operation{shared_from_this(), std::move(reaction)};
}

CallQueue::CallQueue(std::unique_ptr<grpc::ServerCompletionQueue> queue)
    : queue_(std::move(queue)), open_queue_(queue_.get(), [](auto* open) { open->Shutdown(); }) {}

void CallQueue::Start(int threads) {
  for (int thread = 0; thread < threads; ++thread) {
    for (const CallFactory& make_call : methods_) Expect(make_call, open_queue_);
    threads_.emplace_back([this] { React(); });
  }
}

void CallQueue::Stop() {
  open_queue_.reset();
  threads_.clear();
}

void CallQueue::Expect(const CallFactory& make_call,
                       const std::shared_ptr<grpc::ServerCompletionQueue>& open_queue) {
  const std::shared_ptr<QueuedCall> owner = make_call();
  QueuedCall* const call = owner.get();
  call->open_queue_ = open_queue;
  void* const end = call->Then([call](bool /*ok*/) { call->OnEnd(); });
  call->context_.AsyncNotifyWhenDone(end);
  call->Await(open_queue.get(), call->Then([call, end, &make_call](bool started) {
    if (started) {
      call->OnStart();
      Expect(make_call, call->open_queue_);
    } else {
      // gRPC tells of no end to a call that never started.
      TakeOperation(end);
    }
  }));
}

void CallQueue::React() {
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) TakeOperation(tag)->reaction(ok);
}

}  // namespace sennit::server

// Runs calls that hold no thread while they wait, on a gRPC completion queue.
//
// gRPC's callback API would do the same with less code. But its threads sleep for 100 ms whenever
// they have been idle for a second (as of 1.51), and a request that comes then waits for them.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_context.h>

#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

namespace sennit::server {

// One call, from before a client makes it. It lives while an operation of its own is under way.
// Its reactions run on the queue's threads, perhaps at the same time, and must not block.
class QueuedCall : public std::enable_shared_from_this<QueuedCall> {
 public:
  using Reaction = std::function<void(bool ok)>;

  virtual ~QueuedCall() = default;

 protected:
  grpc::ServerContext& context() { return context_; }
  // The tag for one operation.
  void* Then(Reaction reaction = [](bool /*ok*/) {});

 private:
  friend class CallQueue;

  // Asks the service for the next call of its method.
  virtual void Await(grpc::ServerCompletionQueue* queue, void* tag) = 0;
  virtual void OnStart() = 0;
  // It is finished or cancelled, or its deadline has passed. This may even come before `OnStart`.
  virtual void OnEnd() = 0;

  std::shared_ptr<grpc::ServerCompletionQueue> open_queue_;
  grpc::ServerContext context_;
};

class CallQueue {
 public:
  using CallFactory = std::function<std::shared_ptr<QueuedCall>()>;

  // The queue is a server's, and must outlive it.
  explicit CallQueue(std::unique_ptr<grpc::ServerCompletionQueue> queue);
  ~CallQueue() { Stop(); }

  void AddMethod(CallFactory make_call) { methods_.push_back(std::move(make_call)); }
  // Once the server has started: takes the calls of each method until the server shuts down.
  void Start(int threads);
  // Once the server has shut down: waits until every call is gone.
  void Stop();

 private:
  static void Expect(const CallFactory& make_call,
                     const std::shared_ptr<grpc::ServerCompletionQueue>& open_queue);
  void React();

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  // The last of its holders shuts the queue down, since to start an operation after that aborts.
  std::shared_ptr<grpc::ServerCompletionQueue> open_queue_;
  std::vector<CallFactory> methods_;
  std::vector<std::jthread> threads_;
};

}  // namespace sennit::server

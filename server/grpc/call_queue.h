// Takes every call that a server gets, and runs its reactions on a gRPC completion queue.
//
// Generated services would have read and inflated a whole request, of any size, before we could
// look at its token. And the threads of gRPC's callback API sleep for 100 ms whenever they have
// been idle for a second (as of 1.51), so that a request that comes then waits for them.
#pragma once

#include <grpcpp/server_builder.h>

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "server/grpc/call.h"

namespace sennit::server {

// Gets a call whose headers have come, and of which nothing has been read. Must not block.
using CallHandler = std::function<void(const std::shared_ptr<Call>&)>;

class CallQueue {
 public:
  // Must outlive the builder's server, and `connections` must outlive it.
  CallQueue(grpc::ServerBuilder& builder, const Connections& connections, const Limits& limits);
  ~CallQueue() { Stop(); }

  // Once the server has started: takes its calls until it shuts down.
  void Start(int threads, CallHandler handler);
  // Waits until no call has a reply on its way, but not past `deadline`.
  void AwaitDelivery(std::chrono::steady_clock::time_point deadline);
  // Once the server has shut down: waits until every call is gone.
  void Stop();

 private:
  void Expect(const std::shared_ptr<grpc::ServerCompletionQueue>& open_queue);
  void React();
  std::vector<std::shared_ptr<Call>> LiveCalls();
  void EndStalledCalls(const std::stop_token& stop);

  const Connections& connections_;
  const Limits limits_;
  grpc::AsyncGenericService service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  // The last of its holders shuts the queue down, since to start an operation after that aborts.
  std::shared_ptr<grpc::ServerCompletionQueue> open_queue_;
  CallHandler handler_;
  std::mutex mutex_;
  // With some that have ended, until `LiveCalls` drops them.
  std::vector<std::weak_ptr<Call>> calls_;
  std::vector<std::jthread> threads_;
};

}  // namespace sennit::server

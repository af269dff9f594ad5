// A connection's asynchronous requests, and the one thread that serves them. Not part of the SDK.
#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "client/retry.h"
#include "proto/inference.grpc.pb.h"

namespace sennit {

class AsyncCalls {
 public:
  using Stub = inference::GRPCInferenceService::Stub;

  // `stub` must outlive it. The thread starts with the first request.
  explicit AsyncCalls(Stub& stub) : stub_(stub) {}
  // Cancels the calls that are left and waits for their callbacks, unless it runs in a callback.
  ~AsyncCalls();

  void Start(const Client::Request& request, const Attempts& attempts, Client::Callback done);

 private:
  class Call;
  struct Loop;

  Stub& stub_;
  std::once_flag started_;
  // Shared with the thread, which outlives this if a callback holds the last copy of the client.
  std::shared_ptr<Loop> loop_;
  std::thread thread_;
};

}  // namespace sennit

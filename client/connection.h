// What the copies of a client share. Not part of the SDK.
#pragma once

#include <memory>

#include "client/async_calls.h"
#include "client/client.h"
#include "client/retry.h"
#include "proto/inference.grpc.pb.h"
#include "proto/management.grpc.pb.h"

namespace sennit {

struct Client::Connection {
  Connection(const std::shared_ptr<grpc::ChannelInterface>& channel, const ConnectOptions& options)
      : inference(channel), management(channel), deadline(options.deadline), retry(options.retry) {}

  // For a call that starts now.
  Attempts NewAttempts(std::optional<Seconds> own_deadline = {}) const {
    return {retry, CallDeadline(own_deadline ? own_deadline : deadline)};
  }
  // OK once the server has answered a call that changes nothing.
  absl::Status Reach(CallDeadline until);

  inference::GRPCInferenceService::Stub inference;
  v1::Management::Stub management;
  const std::optional<Seconds> deadline;
  const RetryPolicy retry;
  AsyncCalls async_calls{inference};
};

}  // namespace sennit

// When a call is tried again, and when it has run out of time. Not part of the SDK.
#pragma once

#include <grpcpp/client_context.h>

#include <chrono>
#include <optional>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "client/client.h"

namespace sennit {

absl::Status FromGrpc(const grpc::Status& status);
absl::Status CallCancelled();

// Counts from its construction.
class CallDeadline {
 public:
  // gRPC takes no other clock's time points.
  using Clock = std::chrono::system_clock;

  explicit CallDeadline(std::optional<Client::Seconds> limit);

  Clock::time_point end() const { return end_; }

 private:
  Clock::time_point end_;
};

// The course of one call.
class Attempts {
 public:
  Attempts(const Client::RetryPolicy& policy, CallDeadline deadline)
      : policy_(policy), deadline_(deadline), pause_(policy.first_pause) {}

  CallDeadline deadline() const { return deadline_; }

  // Takes the outcome of an attempt, and gives the time for the next, or nothing if the call is
  // over.
  std::optional<CallDeadline::Clock::time_point> Record(const grpc::Status& outcome);
  // Of a call that is over.
  const absl::Status& result() const { return result_; }

 private:
  Client::RetryPolicy policy_;
  CallDeadline deadline_;
  Client::Seconds pause_;
  int made_ = 0;
  absl::Status result_;
};

// Makes a blocking call. `attempt` gets a new context each time.
absl::Status CallWithRetries(Attempts attempts,
                             absl::FunctionRef<grpc::Status(grpc::ClientContext*)> attempt,
                             const std::stop_token& stop = {});

}  // namespace sennit

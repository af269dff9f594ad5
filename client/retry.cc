#include "client/retry.h"

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <algorithm>
#include <random>

#include "graph/core/status.h"

namespace sennit {
namespace {

// Keeps clients that failed together from coming back together.
double Jitter() {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_real_distribution(0.8, 1.2)(random);
}

// gRPC makes a broken connection again only while some thread waits on one of its queues, so a
// plain sleep would leave the next attempt to fail like the last.
void PauseInGrpc(CallDeadline::Clock::time_point until, const std::stop_token& stop) {
  grpc::CompletionQueue queue;
  grpc::Alarm alarm(&queue, until, nullptr);
  const std::stop_callback wake(stop, [&] { alarm.Cancel(); });
  queue.Shutdown();
  void* tag = nullptr;
  for (bool rang = false; queue.Next(&tag, &rang);) {
  }
}

}  // namespace

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::Status CallCancelled() { return absl::CancelledError("the call was cancelled"); }

CallDeadline::CallDeadline(std::optional<Client::Seconds> limit) : end_(Clock::time_point::max()) {
  // A longer one is as good as none, and could overflow the clock.
  if (limit && *limit < std::chrono::years(1)) {
    end_ = Clock::now() + std::chrono::ceil<Clock::duration>(std::max(*limit, Client::Seconds(0)));
  }
}

std::optional<CallDeadline::Clock::time_point> Attempts::Record(const grpc::Status& outcome) {
  const absl::Status status = FromGrpc(outcome);
  const bool may_pass = absl::IsUnavailable(status) || absl::IsResourceExhausted(status);
  const bool wants_retry = ++made_ < policy_.attempts && may_pass;
  const bool retry_timed_out = made_ > 1 && absl::IsDeadlineExceeded(status);
  if (!retry_timed_out) result_ = status;
  if (retry_timed_out || (wants_retry && CallDeadline::Clock::now() >= deadline_.end())) {
    result_ = Error(absl::StatusCode::kDeadlineExceeded,
                    "the deadline passed while retrying after: %s", result_.message());
    return std::nullopt;
  }
  if (!wants_retry) return std::nullopt;
  const Client::Seconds pause = std::min(pause_, policy_.longest_pause);
  pause_ = 2 * pause;
  return std::min(CallDeadline(pause * Jitter()).end(), deadline_.end());
}

absl::Status CallWithRetries(Attempts attempts,
                             absl::FunctionRef<grpc::Status(grpc::ClientContext*)> attempt,
                             const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    grpc::ClientContext context;
    context.set_deadline(attempts.deadline().end());
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    const auto next = attempts.Record(attempt(&context));
    if (!next) return attempts.result();
    PauseInGrpc(*next, stop);
  }
  return CallCancelled();
}

}  // namespace sennit

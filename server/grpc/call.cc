#include "server/grpc/call.h"

#include <algorithm>
#include <utility>

#include "graph/core/status.h"
#include "server/grpc/connections.h"
#include "server/grpc/framing.h"
#include "server/log.h"
#include "server/protocol/wire.h"

namespace sennit::server {
namespace {

// A connection that carries less is taken to stand still. Pings alone stay far below it.
constexpr double kLeastBytesPerSecond = 1024;
constexpr Limits kSmallMessages{.message_bytes = 64 << 10, .inflated_bytes = 64 << 10};

}  // namespace

Call::Call(std::shared_ptr<grpc::ServerCompletionQueue> open_queue, const Limits& limits)
    : open_queue_(std::move(open_queue)), limits_(limits) {}

std::string_view Call::header(const char* name) const {
  const auto found = context_.client_metadata().find(name);
  if (found == context_.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

void Call::Read(Message& message, Patience patience,
                std::function<void(const absl::Status&)> then) {
  const std::lock_guard lock(mutex_);
  owed_message_ = patience == Patience::kLimited;
  if (owed_message_) progress_.reset();
  stream_.Read(&received_, Then([this, &message, then = std::move(then)](bool ok) {
    then(EndRead(ok, message));
  }));
}

absl::Status Call::EndRead(bool ok, Message& message) {
  {
    const std::lock_guard lock(mutex_);
    owed_message_ = false;
    if (finished_) return absl::CancelledError("the call has ended");
  }
  if (!ok) return absl::OutOfRangeError("no more messages");
  absl::Status parsed = ParseMessage(received_, distrusted_ ? kSmallMessages : limits_, message);
  received_.Clear();
  if (distrusted_ && absl::IsResourceExhausted(parsed)) {
    return Error(parsed.code(), "this method takes at most %d bytes", kSmallMessages.message_bytes);
  }
  return parsed;
}

void Call::ReadRequest(Message& message, std::function<void()> then) {
  Read(message, Patience::kLimited, [this, then = std::move(then)](const absl::Status& status) {
    if (status.ok()) {
      then();
    } else {
      Finish(absl::IsOutOfRange(status) ? Invalid("the call has no request") : status);
    }
  });
}

void Call::Write(const Message& message, std::function<void(bool ok)> then) {
  const absl::StatusOr<grpc::ByteBuffer> bytes = SerializeMessage(message);
  const std::lock_guard lock(mutex_);
  if (bytes.ok()) {
    stream_.Write(*bytes, AfterSending(std::move(then)));
  } else {
    FinishLocked(bytes.status(), [then = std::move(then)](bool /*ok*/) { then(false); });
  }
}

void Call::Reply(const Message& message) {
  const absl::StatusOr<grpc::ByteBuffer> bytes = SerializeMessage(message);
  const std::lock_guard lock(mutex_);
  if (!bytes.ok()) {
    FinishLocked(bytes.status());
  } else if (!std::exchange(finished_, true)) {
    stream_.WriteAndFinish(*bytes, grpc::WriteOptions(), grpc::Status::OK, AfterSending());
  }
}

void Call::Finish(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  FinishLocked(status);
}

void Call::FinishLocked(const absl::Status& status, Reaction reaction) {
  if (std::exchange(finished_, true)) return;
  stream_.Finish({static_cast<grpc::StatusCode>(status.code()), WireMessage(status)},
                 AfterSending(std::move(reaction)));
}

void* Call::Then(Reaction reaction) {
  return new Operation{shared_from_this(), std::move(reaction)};
}

void* Call::AfterSending(Reaction reaction) {
  ++sends_;
  progress_.reset();
  return Then([this, reaction = std::move(reaction)](bool ok) {
    reaction(ok);
    const std::lock_guard lock(mutex_);
    --sends_;
  });
}

bool Call::IsSending() {
  const std::lock_guard lock(mutex_);
  return sends_ > 0;
}

void Call::EndIfStalled(const Connections& connections) {
  using Seconds = std::chrono::duration<double>;
  const std::lock_guard lock(mutex_);
  const bool sending = sends_ > 0;
  if (!sending && !owed_message_) return;
  const Progress now{.time = std::chrono::steady_clock::now(),
                     .bytes = connections.BytesMoved(context_.peer())};
  const Seconds waited = now.time - progress_.value_or(now).time;
  const uint64_t moved = now.bytes - std::min(now.bytes, progress_.value_or(now).bytes);
  if (static_cast<double>(moved) >= kLeastBytesPerSecond * waited.count()) {
    progress_ = now;
    return;
  }
  const Seconds timeout = limits_.client_timeout;
  if (waited < timeout) return;
  const std::string reason =
      absl::StrFormat("the client stopped %s for %g s (--client-timeout)",
                      sending ? "reading" : "sending its request", timeout.count());
  LogWarningOnce("ended a gRPC call: " + reason);
  if (sending) {
    // A status would wait behind the data that is not being read.
    context_.TryCancel();
  } else {
    FinishLocked(absl::DeadlineExceededError(reason));
  }
}

}  // namespace sennit::server

// One gRPC call of any method, which holds no thread while it waits.
#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/generic/async_generic_service.h>

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/options.h"

namespace sennit::server {

class Connections;

// It lives until it is finished or cancelled, and while an operation is under way. Thread-safe. One
// read and one write may be under way at a time. Their reactions come later, on the queue's
// threads, perhaps both at once, and must not block.
class Call : public std::enable_shared_from_this<Call> {
 public:
  using Message = google::protobuf::MessageLite;

  enum class Patience : uint8_t {
    // The client owes this message, and --client-timeout applies. Not beside a write.
    kLimited,
    // The client may stay idle.
    kUnlimited,
  };

  // Such as "/inference.GRPCInferenceService/ModelInfer".
  const std::string& method() const { return context_.method(); }
  // Empty if the client sent none.
  std::string_view header(const char* name) const;
  std::chrono::system_clock::time_point deadline() const { return context_.deadline(); }
  // Stops when the call is finished or cancelled, or its deadline has passed.
  std::stop_token ended() const { return ended_.get_token(); }

  // Before any read: takes only small messages, so that a caller without a token costs little.
  void Distrust() { distrusted_ = true; }

  // Fills `message`, which must last until then. OUT_OF_RANGE if no more will come. After any error
  // there is nothing more to read.
  void Read(Message& message, Patience patience, std::function<void(const absl::Status&)> then);
  // Reads the only request of a method. On an error, finishes the call instead of going on.
  void ReadRequest(Message& message, std::function<void()> then);
  // Not after the call is finished. A failure means that it has ended.
  void Write(const Message& message, std::function<void(bool ok)> then);

  // Each finishes the call, unless that has been done. No write may be under way.
  void Reply(const Message& message);
  void Finish(const absl::Status& status);

 private:
  friend class CallQueue;

  using Reaction = std::function<void(bool ok)>;

  // What a tag of the queue points to.
  struct Operation {
    std::shared_ptr<Call> call;
    Reaction reaction;
  };

  // When a client was last seen to make progress, and what its connection had carried by then.
  struct Progress {
    std::chrono::steady_clock::time_point time;
    uint64_t bytes = 0;
  };

  Call(std::shared_ptr<grpc::ServerCompletionQueue> open_queue, const Limits& limits);

  // The tag for one operation.
  void* Then(Reaction reaction);
  // The same for one that sends. Needs the lock.
  void* AfterSending(Reaction reaction = [](bool /*ok*/) {});
  void FinishLocked(const absl::Status& status, Reaction reaction = [](bool /*ok*/) {});
  absl::Status EndRead(bool ok, Message& message);
  bool IsSending();
  // Ends the call if it has waited too long for its client. To be called at short intervals.
  void EndIfStalled(const Connections& connections);

  const std::shared_ptr<grpc::ServerCompletionQueue> open_queue_;
  const Limits& limits_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  std::stop_source ended_;
  bool distrusted_ = false;
  // Belongs to the read under way.
  grpc::ByteBuffer received_;

  std::mutex mutex_;
  bool finished_ = false;
  // Each counts until its reaction is over, so a stream with a backlog is never seen to pause.
  int sends_ = 0;
  bool owed_message_ = false;
  // Empty until `EndIfStalled` has seen the present wait.
  std::optional<Progress> progress_;
};

}  // namespace sennit::server

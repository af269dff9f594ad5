// Either end of a session between a front end and a remote worker.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/core/tensor.h"
#include "proto/worker_service.pb.h"

namespace sennit {

// The metadata that opens a session.
inline constexpr const char* kVersionKey = "sennit-version";
inline constexpr const char* kHeartbeatKey = "sennit-heartbeat-ms";

// "0.1.0 (protocol 1)". Both ends must have the same, though not the same processor.
std::string WorkerVersion();

// Tensors and files travel in pieces of this size, each of which is a sign of life.
inline constexpr size_t kChunkBytes = size_t{256} << 10;

// The gRPC channel arguments that both ends set.
std::vector<std::pair<std::string, int>> ConnectionSettings();

// Sends frames in order, and heartbeats when there are none. It hangs up once the other end has
// been silent for ten intervals. Like `HeartbeatWatch` it counts its own waits and reads no clock.
// One thread receives; the other calls are thread-safe.
class Link {
 public:
  using Allocator = absl::FunctionRef<absl::StatusOr<std::shared_ptr<Buffer>>(size_t size)>;

  // A blocking gRPC stream and its context, which must both outlive the link.
  template <typename Stream, typename Context>
  Link(Stream& stream, Context& context, std::chrono::milliseconds interval)
      : read_([&stream](wire::Frame& frame) { return stream.Read(&frame); }),
        write_([&stream](const wire::Frame& frame) { return stream.Write(frame); }),
        hang_up_([&context] { context.TryCancel(); }),
        interval_(interval),
        watcher_([this](const std::stop_token& stop) { WatchForSilence(stop); }),
        writer_([this](const std::stop_token& stop) { WriteUntilStopped(stop); }) {}

  // Does not wait. None of the tensors is borrowed.
  void Send(wire::Frame frame, std::vector<Tensor> tensors = {});

  // The next frame that is not a heartbeat. UNAVAILABLE once the session is over.
  absl::Status Receive(wire::Frame& frame);
  // Must follow the receipt of a frame with tensors. After any error but UNAVAILABLE, such as their
  // being over `limit` bytes in all, the session can go on. A `limit` of 0 is none.
  absl::StatusOr<std::vector<Tensor>> ReceiveTensors(const wire::Frame& frame, Allocator allocate,
                                                     size_t limit = 0);

  // The other end was heard on another stream, behind which its heartbeats may be queueing.
  void NoteLife() { heard_ = true; }
  bool fell_silent() const { return silent_; }

  void HangUp() const { hang_up_(); }
  // Hangs up, and returns the UNAVAILABLE that says why.
  absl::Status RejectPeer(std::string_view problem) const;

 private:
  struct Parcel {
    wire::Frame frame;
    std::vector<Tensor> tensors;
  };

  absl::Status Read(wire::Frame& frame);
  // Takes `size` bytes from `unread` and the frames after it. Drops them if `target` is null.
  absl::Status ReadElements(std::string_view& unread, std::byte* target, size_t size);
  bool Write(Parcel parcel) const;
  void WriteUntilStopped(const std::stop_token& stop);
  void WatchForSilence(const std::stop_token& stop);

  const std::function<bool(wire::Frame&)> read_;
  const std::function<bool(const wire::Frame&)> write_;
  const std::function<void()> hang_up_;
  const std::chrono::milliseconds interval_;

  wire::Frame chunk_;
  // Silence counts only while a thread is listening.
  std::atomic<bool> listening_ = false;
  std::atomic<bool> heard_ = false;
  std::atomic<bool> silent_ = false;

  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<Parcel> outbox_;
  std::jthread watcher_;
  std::jthread writer_;
};

}  // namespace sennit

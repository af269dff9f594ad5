#include "scheduler/transport/link.h"

#include <grpc/grpc.h>

#include <algorithm>
#include <cstring>

#include "graph/core/status.h"
#include "scheduler/partition/memory.h"
#include "scheduler/transport/heartbeat.h"

namespace sennit {
namespace {

constexpr int kProtocolVersion = 3;

absl::StatusOr<Tensor> TensorIn(const wire::Frame::TensorHeader& header,
                                const std::shared_ptr<Buffer>& buffer) {
  const std::optional<DataType> type = DataTypeFromOnnx(header.type());
  if (!type) return Invalid("a tensor has the unknown type %d", header.type());
  return Tensor::InBuffer(*type, Shape(header.shape().begin(), header.shape().end()), buffer,
                          buffer->bytes().first(header.size()));
}

}  // namespace

std::string WorkerVersion() {
  return absl::StrFormat("%s (protocol %d)", SENNIT_VERSION, kProtocolVersion);
}

std::vector<std::pair<std::string, int>> ConnectionSettings() {
  return {
      // Room for the lists of a graph with a million nodes.
      {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, 64 << 20},
      // Cancelling a call does not end a write that is stuck in a full socket. With keepalive on,
      // gRPC makes its timeout the socket's TCP_USER_TIMEOUT, which does. The pings are not needed.
      {GRPC_ARG_KEEPALIVE_TIME_MS, 24 * 60 * 60 * 1000},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5000},
  };
}

void Link::Send(wire::Frame frame, std::vector<Tensor> tensors) {
  {
    const std::lock_guard lock(mutex_);
    outbox_.push_back({std::move(frame), std::move(tensors)});
  }
  queued_.notify_one();
}

absl::Status Link::Receive(wire::Frame& frame) {
  while (true) {
    SENNIT_RETURN_IF_ERROR(Read(frame));
    if (frame.kind_case() != wire::Frame::KIND_NOT_SET) return absl::OkStatus();
    if (!frame.data().empty()) return RejectPeer("elements that belong to no tensor");
  }
}

absl::StatusOr<std::vector<Tensor>> Link::ReceiveTensors(const wire::Frame& frame,
                                                         Allocator allocate, size_t limit) {
  size_t total = 0;
  for (const wire::Frame::TensorHeader& header : frame.tensors()) {
    if (__builtin_add_overflow(total, header.size(), &total)) return RejectPeer("a false size");
  }
  absl::Status outcome;
  if (limit > 0 && total > limit) {
    outcome = Error(absl::StatusCode::kResourceExhausted,
                    "the request needs %s for its inputs, and a worker's memory is limited to %s",
                    FormatBytes(total), FormatBytes(limit));
  }

  std::vector<Tensor> tensors;
  std::string_view unread = frame.data();
  for (const wire::Frame::TensorHeader& header : frame.tensors()) {
    const absl::StatusOr<std::shared_ptr<Buffer>> buffer =
        outcome.ok() ? allocate(header.size()) : outcome;
    SENNIT_RETURN_IF_ERROR(
        ReadElements(unread, buffer.ok() ? (*buffer)->bytes().data() : nullptr, header.size()));
    absl::StatusOr<Tensor> tensor = buffer.ok() ? TensorIn(header, *buffer) : buffer.status();
    outcome.Update(tensor.status());
    if (tensor.ok()) tensors.push_back(*std::move(tensor));
  }
  if (!unread.empty()) return RejectPeer("more elements than its tensors hold");
  SENNIT_RETURN_IF_ERROR(outcome);
  return tensors;
}

absl::Status Link::RejectPeer(std::string_view problem) const {
  HangUp();
  return Error(absl::StatusCode::kUnavailable, "the other end sent %s", problem);
}

absl::Status Link::Read(wire::Frame& frame) {
  listening_ = true;
  const bool open = read_(frame);
  listening_ = false;
  heard_ = true;
  if (open) return absl::OkStatus();
  if (!silent_) return absl::UnavailableError("the connection was closed");
  return Error(
      absl::StatusCode::kUnavailable, "the other end was silent for %g s",
      HeartbeatWatch::kMissedBeatsIfFrozen * std::chrono::duration<double>(interval_).count());
}

absl::Status Link::ReadElements(std::string_view& unread, std::byte* target, size_t size) {
  for (size_t done = 0; done < size;) {
    if (unread.empty()) {
      SENNIT_RETURN_IF_ERROR(Read(chunk_));
      if (chunk_.kind_case() != wire::Frame::KIND_NOT_SET) return RejectPeer("half a tensor");
      unread = chunk_.data();
    }
    const size_t count = std::min(size - done, unread.size());
    if (target != nullptr) std::memcpy(target + done, unread.data(), count);
    unread.remove_prefix(count);
    done += count;
  }
  return absl::OkStatus();
}

bool Link::Write(Parcel parcel) const {
  wire::Frame& frame = parcel.frame;
  for (const Tensor& tensor : parcel.tensors) {
    wire::Frame::TensorHeader& header = *frame.add_tensors();
    header.set_type(static_cast<int>(tensor.type()));
    header.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
    header.set_size(tensor.bytes().size());
  }
  for (const Tensor& tensor : parcel.tensors) {
    for (std::span<const std::byte> rest = tensor.bytes(); !rest.empty();) {
      if (frame.data().size() == kChunkBytes) {
        if (!write_(frame)) return false;
        frame.Clear();
      }
      const size_t count = std::min(rest.size(), kChunkBytes - frame.data().size());
      frame.mutable_data()->append(reinterpret_cast<const char*>(rest.data()), count);
      rest = rest.subspan(count);
    }
  }
  return write_(frame);
}

// A write fails only when the stream is over, which the reader learns by itself.
void Link::WriteUntilStopped(const std::stop_token& stop) {
  Parcel next;
  while (Write(std::exchange(next, {}))) {
    std::unique_lock lock(mutex_);
    queued_.wait_for(lock, stop, interval_, [&] { return !outbox_.empty(); });
    if (stop.stop_requested()) return;
    if (outbox_.empty()) continue;
    next = std::move(outbox_.front());
    outbox_.pop_front();
  }
}

void Link::WatchForSilence(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  for (int missed = 0; missed < HeartbeatWatch::kMissedBeatsIfFrozen;) {
    never.wait_for(lock, stop, interval_, [] { return false; });
    if (stop.stop_requested()) return;
    missed = heard_.exchange(false) || !listening_ ? 0 : missed + 1;
  }
  silent_ = true;
  HangUp();
}

}  // namespace sennit

// Messages and open files over a Unix socket.
#pragma once

#include <google/protobuf/message_lite.h>

#include <chrono>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/ipc/file_descriptor.h"

namespace sennit {

// One thread may send while another receives. Once the peer is gone, both fail with UNAVAILABLE.
class Channel {
 public:
  using Message = google::protobuf::MessageLite;

  // The two ends of a new socket.
  static absl::StatusOr<std::pair<FileDescriptor, FileDescriptor>> SocketPair();

  Channel() = default;
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  // The peer gets its own descriptors for `files`, of which there may be any number.
  absl::Status Send(const Message& message, std::span<const int> files = {}) const;
  // Blocks for the next message, and returns the files that came with it.
  absl::StatusOr<std::vector<FileDescriptor>> Receive(Message& message);

  // False if `Receive` would still block after `limit`.
  bool WaitForInput(std::chrono::milliseconds limit) const;
  // Ends the conversation for both sides, and wakes whoever is blocked in it. Thread-safe.
  void HangUp() const;

 private:
  absl::Status ReadAtLeast(size_t size);

  FileDescriptor socket_;
  // What has arrived of the next messages: the first `received_` bytes, and their files.
  std::string buffer_;
  size_t received_ = 0;
  std::vector<FileDescriptor> files_;
};

}  // namespace sennit

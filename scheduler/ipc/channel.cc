#include "scheduler/ipc/channel.h"

#include <google/protobuf/message_lite.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <iterator>

#include "graph/core/status.h"

namespace sennit {
namespace {

// A frame is this header, a byte of padding for each file, and the message. Files travel with
// bytes, and one call takes only so many: the padding gives every call a byte to send.
struct FrameHeader {
  uint32_t file_count;
  uint32_t message_size;
};

// Linux's SCM_MAX_FD.
constexpr size_t kFilesPerCall = 253;
// Most frames arrive in one read.
constexpr size_t kReadAhead = size_t{64} << 10;

struct alignas(cmsghdr) FileSpace {
  std::array<char, CMSG_SPACE(kFilesPerCall * sizeof(int))> bytes;
};

absl::Status PeerGone() { return absl::UnavailableError("the connection is closed"); }

ssize_t SendSome(int socket, std::span<char> bytes, std::span<const int> files) {
  iovec data{.iov_base = bytes.data(), .iov_len = bytes.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  FileSpace space{};
  if (!files.empty()) {
    header.msg_control = space.bytes.data();
    header.msg_controllen = CMSG_SPACE(files.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(files.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), files.data(), files.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL));
}

void CollectFiles(msghdr& header, std::vector<FileDescriptor>& files) {
  cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return;
  for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    int number = 0;
    std::memcpy(&number, CMSG_DATA(rights) + at, sizeof(number));
    files.emplace_back(number);
  }
}

}  // namespace

absl::StatusOr<std::pair<FileDescriptor, FileDescriptor>> Channel::SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("creating a socket");
  }
  return std::pair(FileDescriptor(ends[0]), FileDescriptor(ends[1]));
}

absl::Status Channel::Send(const Message& message, std::span<const int> files) const {
  std::string frame(sizeof(FrameHeader) + files.size(), '\0');
  const size_t message_start = frame.size();
  if (!message.AppendToString(&frame)) return absl::InternalError("a message is too large");
  const FrameHeader header{.file_count = static_cast<uint32_t>(files.size()),
                           .message_size = static_cast<uint32_t>(frame.size() - message_start)};
  std::memcpy(frame.data(), &header, sizeof(header));

  std::span<char> rest(frame);
  while (!rest.empty()) {
    const size_t file_count = std::min(files.size(), kFilesPerCall);
    const ssize_t sent = SendSome(socket_.get(), file_count < files.size() ? rest.first(1) : rest,
                                  files.first(file_count));
    if (sent < 0) return PeerGone();
    rest = rest.subspan(sent);
    files = files.subspan(file_count);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<FileDescriptor>> Channel::Receive(Message& message) {
  SENNIT_RETURN_IF_ERROR(ReadAtLeast(sizeof(FrameHeader)));
  FrameHeader header{};
  std::memcpy(&header, buffer_.data(), sizeof(header));
  if (header.message_size > INT_MAX) return absl::InternalError("a message is too large");
  const size_t message_start = sizeof(header) + header.file_count;
  const size_t frame_size = message_start + header.message_size;
  SENNIT_RETURN_IF_ERROR(ReadAtLeast(frame_size));
  if (files_.size() < header.file_count ||
      !message.ParseFromArray(buffer_.data() + message_start,
                              static_cast<int>(header.message_size))) {
    return absl::InternalError("a message is malformed");
  }
  received_ -= frame_size;
  std::memmove(buffer_.data(), buffer_.data() + frame_size, received_);

  const auto files_end = files_.begin() + header.file_count;
  std::vector<FileDescriptor> files(std::make_move_iterator(files_.begin()),
                                    std::make_move_iterator(files_end));
  files_.erase(files_.begin(), files_end);
  return files;
}

absl::Status Channel::ReadAtLeast(size_t size) {
  buffer_.resize(std::max({buffer_.size(), size, kReadAhead}));
  while (received_ < size) {
    iovec data{.iov_base = buffer_.data() + received_, .iov_len = buffer_.size() - received_};
    FileSpace space;
    msghdr header{.msg_iov = &data,
                  .msg_iovlen = 1,
                  .msg_control = space.bytes.data(),
                  .msg_controllen = space.bytes.size()};
    const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &header, MSG_CMSG_CLOEXEC));
    if (count <= 0) return PeerGone();
    CollectFiles(header, files_);
    if ((header.msg_flags & MSG_CTRUNC) != 0) {
      return absl::ResourceExhaustedError("too many open files");
    }
    received_ += count;
  }
  return absl::OkStatus();
}

bool Channel::WaitForInput(std::chrono::milliseconds limit) const {
  pollfd watch{.fd = socket_.get(), .events = POLLIN};
  const auto milliseconds = static_cast<int>(std::min<int64_t>(limit.count(), INT_MAX));
  return received_ > 0 || TEMP_FAILURE_RETRY(poll(&watch, 1, milliseconds)) != 0;
}

void Channel::HangUp() const { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace sennit

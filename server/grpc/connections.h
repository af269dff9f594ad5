// The listening sockets of the gRPC port, and the connections made to them. gRPC could listen
// itself, but it neither limits its connections nor tells whether one is making progress.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/ipc/file_descriptor.h"
#include "server/options.h"

namespace sennit::server {

// Thread-safe.
class Connections {
 public:
  // Comes to own a connected socket, and closes it when it is done.
  using Taker = std::function<void(int socket)>;

  // Listens on every address of the host. A wildcard stands for both IPv4 and IPv6.
  static absl::StatusOr<std::unique_ptr<Connections>> Listen(const Endpoint& endpoint,
                                                             const Limits& limits);

  int port() const { return port_; }

  // A connection past the limit is closed at once.
  void StartAccepting(const Taker& take);
  // Closes the port. Connections stay.
  void StopAccepting();

  // What the connection has carried so far, both ways. `peer` is as a call's context gives it.
  uint64_t BytesMoved(const std::string& peer) const;

 private:
  // The taker closes sockets without a word, and then the number may be reused. The inode tells.
  struct Socket {
    bool is_open() const;

    int number = -1;
    ino_t inode = 0;
  };

  explicit Connections(const Limits& limits) : limits_(limits) {}

  void AcceptFrom(int listener, const Taker& take, const std::stop_token& stop);
  bool Admit(int socket, const std::string& peer);

  const Limits limits_;
  int port_ = 0;
  std::vector<FileDescriptor> listeners_;
  mutable std::mutex mutex_;
  // By peer. Closed ones stay until their place is needed.
  std::multimap<std::string, Socket> sockets_;
  std::vector<std::jthread> acceptors_;
};

}  // namespace sennit::server

#include "server/grpc/connections.h"

#include <arpa/inet.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <set>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "graph/core/status.h"
#include "server/log.h"
#include "server/sleep.h"

namespace sennit::server {
namespace {

constexpr std::chrono::milliseconds kPauseAfterFailedAccept{100};

void SetOption(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof(value));
}

// At the same place for both families.
in_port_t& PortOf(sockaddr& address) { return reinterpret_cast<sockaddr_in&>(address).sin_port; }

// As gRPC writes it, but for its escapes.
std::string PeerName(sockaddr& address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(&address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  const int port = ntohs(PortOf(address));
  return address.sa_family == AF_INET6 ? absl::StrFormat("ipv6:[%s]:%d", host.data(), port)
                                       : absl::StrFormat("ipv4:%s:%d", host.data(), port);
}

// Sets `port` if it is 0. On failure there is no socket, and errno says why.
FileDescriptor ListenAt(const addrinfo& address, int& port) {
  FileDescriptor listener(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listener) return listener;
  SetOption(listener.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.ai_family == AF_INET6) SetOption(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
  PortOf(*address.ai_addr) = htons(port);
  socklen_t size = address.ai_addrlen;
  if (bind(listener.get(), address.ai_addr, size) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
    return {};
  }
  getsockname(listener.get(), address.ai_addr, &size);
  port = ntohs(PortOf(*address.ai_addr));
  return listener;
}

// The kernel's probes find a client that has vanished. Unlike HTTP/2 pings, they are answered for a
// process that is merely busy or stopped.
void ConfigureConnection(int socket, std::chrono::duration<double> timeout) {
  constexpr double kLongestAllowed = 32767;
  constexpr int kProbes = 3;
  const int seconds = static_cast<int>(std::clamp(timeout.count(), 1.0, kLongestAllowed));
  SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, std::max(1, seconds / kProbes));
  SetOption(socket, IPPROTO_TCP, TCP_KEEPCNT, kProbes);
}

absl::Status CannotListen(const Endpoint& endpoint, std::string_view reason) {
  return Error(absl::StatusCode::kFailedPrecondition,
               "cannot listen for gRPC on %s:%d (%s); choose a free --grpc-port, and a --host of "
               "this machine",
               endpoint.host, endpoint.port, reason);
}

ino_t InodeOf(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

bool Connections::Socket::is_open() const { return InodeOf(number) == inode; }

absl::StatusOr<std::unique_ptr<Connections>> Connections::Listen(const Endpoint& endpoint,
                                                                 const Limits& limits) {
  const std::string host = absl::StrReplaceAll(endpoint.host, {{"[", ""}, {"]", ""}});
  const bool wildcard = host == "0.0.0.0" || host == "::";
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(wildcard ? nullptr : host.c_str(), "0", &hints, &found)) {
    return CannotListen(endpoint, gai_strerror(error));
  }
  const absl::Cleanup release = [found] { freeaddrinfo(found); };
  std::unique_ptr<Connections> connections(new Connections(limits));
  connections->port_ = endpoint.port;
  std::set<std::string> seen;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    if (!seen.insert(PeerName(*address->ai_addr, address->ai_addrlen)).second) continue;
    if (FileDescriptor listener = ListenAt(*address, connections->port_)) {
      connections->listeners_.push_back(std::move(listener));
    } else if (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL) {
      return CannotListen(endpoint, std::generic_category().message(errno));
    }
  }
  if (connections->listeners_.empty()) return CannotListen(endpoint, "no such address");
  return connections;
}

void Connections::StartAccepting(const Taker& take) {
  for (const FileDescriptor& listener : listeners_) {
    acceptors_.emplace_back([this, take, number = listener.get()](const std::stop_token& stop) {
      const std::stop_callback interrupt(stop, [number] { shutdown(number, SHUT_RDWR); });
      while (!stop.stop_requested()) AcceptFrom(number, take, stop);
    });
  }
}

void Connections::StopAccepting() {
  acceptors_.clear();
  listeners_.clear();
}

void Connections::AcceptFrom(int listener, const Taker& take, const std::stop_token& stop) {
  sockaddr_storage storage{};
  auto& peer = reinterpret_cast<sockaddr&>(storage);
  socklen_t size = sizeof(storage);
  const int socket = accept4(listener, &peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (socket < 0) {
    if (stop.stop_requested() || errno == EINTR || errno == ECONNABORTED) return;
    LogWarningOnce(std::string(SystemError("cannot accept a gRPC connection").message()));
    SleepUnlessStopped(stop, kPauseAfterFailedAccept);
  } else if (Admit(socket, PeerName(peer, size))) {
    ConfigureConnection(socket, limits_.client_timeout);
    take(socket);
  } else {
    LogWarningOnce(absl::StrFormat(
        "refusing gRPC connections past the limit of %d (--max-connections)", limits_.connections));
    close(socket);
  }
}

bool Connections::Admit(int socket, const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const auto is_full = [&] { return std::cmp_greater_equal(sockets_.size(), limits_.connections); };
  if (is_full()) std::erase_if(sockets_, [](const auto& entry) { return !entry.second.is_open(); });
  if (is_full()) return false;
  sockets_.emplace(peer, Socket{.number = socket, .inode = InodeOf(socket)});
  return true;
}

uint64_t Connections::BytesMoved(const std::string& peer) const {
  const std::string name = absl::StrReplaceAll(peer, {{"%5B", "["}, {"%5D", "]"}});
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = sockets_.equal_range(name); entry != end; ++entry) {
    if (!entry->second.is_open()) continue;
    tcp_info counts{};
    socklen_t size = sizeof(counts);
    getsockopt(entry->second.number, IPPROTO_TCP, TCP_INFO, &counts, &size);
    return counts.tcpi_bytes_received + counts.tcpi_bytes_acked;
  }
  return 0;
}

}  // namespace sennit::server

#include "scheduler/transport/listen_address.h"

#include <netdb.h>
#include <netinet/in.h>

#include <charconv>

#include "graph/core/status.h"

namespace sennit {
namespace {

bool IsLoopback(const sockaddr& address) {
  if (address.sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  }
  const uint32_t number = ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr);
  return number >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool IsPortNumber(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  return error == std::errc() && end == text.end();
}

}  // namespace

absl::StatusOr<ListenAddress> ParseListenAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  ListenAddress address{.host = text.substr(0, colon), .loopback = true};
  const bool bracketed = address.host.starts_with('[') && address.host.ends_with(']');
  const std::string name = bracketed ? text.substr(1, colon - 2) : address.host;
  if (colon == std::string::npos || !IsPortNumber(text.substr(colon + 1)) || name.empty() ||
      (!bracketed && name.find(':') != std::string::npos)) {
    return Invalid(
        "expected HOST:PORT to listen on, such as 127.0.0.1:8003 or [::1]:8003, got '%s'", text);
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &found); error != 0) {
    return Invalid("cannot listen on '%s': %s", name, gai_strerror(error));
  }
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    address.loopback = address.loopback && IsLoopback(*entry->ai_addr);
  }
  freeaddrinfo(found);
  return address;
}

}  // namespace sennit

#include "client/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

bool IsHost(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) {
    in6_addr parsed{};
    return inet_pton(AF_INET6, std::string(host.substr(1, host.size() - 2)).c_str(), &parsed) == 1;
  }
  return !host.empty() && std::ranges::all_of(host, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

bool IsPort(const std::string& text) {
  int port = 0;
  return std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &port) &&
         port >= 1 && port <= 65535;
}

}  // namespace

absl::Status CheckServerAddress(const std::string& address) {
  if (address.find("://") != std::string::npos) {
    return Invalid("'%s' is a URL; give the server's gRPC port as HOST:PORT", address);
  }
  const size_t colon = address.rfind(':');
  if (colon != std::string::npos && IsHost(address.substr(0, colon)) &&
      IsPort(address.substr(colon + 1))) {
    return absl::OkStatus();
  }
  return Invalid(
      "'%s' is not an address; give the server's gRPC port as HOST:PORT, such as localhost:8001 or "
      "[::1]:8001",
      address);
}

}  // namespace sennit

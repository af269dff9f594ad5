// An address to listen on, and who can reach it.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace sennit {

struct ListenAddress {
  // As it was written, so with the brackets of an IPv6 address.
  std::string host;
  // Whether all that the host resolves to is out of other machines' reach.
  bool loopback = false;
};

// Checks "HOST:PORT", and resolves the host.
absl::StatusOr<ListenAddress> ParseListenAddress(const std::string& text);

}  // namespace sennit

// The form of a server's address. Not part of the SDK.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace sennit {

// "host:port" or "[IPv6]:port". gRPC itself would take anything, and then find no server there.
absl::Status CheckServerAddress(const std::string& address);

}  // namespace sennit

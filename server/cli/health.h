// `sennit health`. Each is OK for a server that is ready, or merely live, and else UNAVAILABLE.
#pragma once

#include "absl/status/status.h"

namespace sennit {
class Client;
}  // namespace sennit

namespace sennit::cli {

struct HealthOptions {
  bool live = false;
  bool json = false;
  int metrics_port = 0;
};

absl::Status CheckHealth(const Client& client, const HealthOptions& options);
// Asks this machine's metrics port, which never needs TLS.
absl::Status CheckLocalHealth(const HealthOptions& options);

}  // namespace sennit::cli

// Workers that were started elsewhere, as `sennit worker --listen`.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "scheduler/transport/tls.h"
#include "scheduler/transport/transport.h"

namespace sennit {

struct RemoteWorker {
  // Resolved already: "10.0.0.7:8003" or "[fd00::7]:8003".
  std::string address;
  // The host as the user wrote it, without the port. The worker's certificate must match it.
  std::string name;
  TlsFiles tls;
  // Ten of these in silence mean that the other end is frozen or cut off.
  std::chrono::milliseconds heartbeat_interval{500};
};

// `Start` ignores its setup, and reads the TLS files anew. It fails with UNAVAILABLE if the worker
// cannot be reached, drains or fails the TLS handshake, with FAILED_PRECONDITION if it is another
// version, and with INVALID_ARGUMENT if the TLS files are bad. `RunOrder::threads` is ignored too.
std::unique_ptr<Transport> MakeRemoteTransport(RemoteWorker worker);

}  // namespace sennit

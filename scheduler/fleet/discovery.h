// Follows the addresses that a name of remote workers stands for.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "scheduler/options.h"

namespace sennit {

struct WorkerName {
  // "HOST:PORT" or "[IPV6]:PORT".
  static absl::StatusOr<WorkerName> Parse(const std::string& text);

  // Without brackets.
  std::string host;
  int port = 0;
};

// Looks the name up again and again, on a thread of its own. A lookup cannot be interrupted, so
// nothing waits for that thread, not even the destructor.
class NameWatch {
 public:
  // Gets the outcome of every lookup, as "IP:PORT" or "[IPV6]:PORT".
  using Listener = std::function<void(absl::StatusOr<std::set<std::string>> addresses)>;

  NameWatch(const WorkerName& name, const RemoteOptions& options, Listener listener);
  NameWatch(const NameWatch&) = delete;
  NameWatch& operator=(const NameWatch&) = delete;
  // The listener is not called after it returns.
  ~NameWatch();

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace sennit

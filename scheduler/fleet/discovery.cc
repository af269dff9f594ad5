#include "scheduler/fleet/discovery.h"

#include <netdb.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "absl/strings/numbers.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

absl::StatusOr<std::vector<std::string>> ResolveHost(const std::string& host) {
  const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return absl::UnavailableError(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::vector<std::string> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  return addresses;
}

absl::StatusOr<std::set<std::string>> LookUp(const WorkerName& name, const RemoteOptions& options) {
  const auto found = options.resolve ? options.resolve(name.host) : ResolveHost(name.host);
  if (!found.ok()) {
    return WithContext(found.status(), absl::StrFormat("cannot look up '%s'", name.host));
  }
  std::set<std::string> addresses;
  for (const std::string& ip : *found) {
    const bool ipv6 = ip.find(':') != std::string::npos;
    addresses.insert(absl::StrFormat("%s:%d", ipv6 ? "[" + ip + "]" : ip, name.port));
  }
  return addresses;
}

}  // namespace

absl::StatusOr<WorkerName> WorkerName::Parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  WorkerName name{.host = text.substr(0, colon)};
  const bool bracketed = name.host.starts_with('[') && name.host.ends_with(']');
  if (bracketed) name.host = name.host.substr(1, name.host.size() - 2);
  if (colon == std::string::npos || name.host.empty() ||
      name.host.find_first_of(bracketed ? "[]/ " : "[]/ :") != std::string::npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &name.port) || name.port < 1 || name.port > 65535) {
    return Invalid("the remote worker '%s' is not HOST:PORT or [IPV6]:PORT", text);
  }
  return name;
}

struct NameWatch::Shared {
  std::mutex mutex;
  std::condition_variable ended;
  // Null once the watch has gone.
  Listener listener;
};

NameWatch::NameWatch(const WorkerName& name, const RemoteOptions& options, Listener listener)
    : shared_(std::make_shared<Shared>()) {
  shared_->listener = std::move(listener);
  std::thread([name, options, shared = shared_] {
    const auto gone = [&] { return !shared->listener; };
    while (true) {
      auto addresses = LookUp(name, options);
      std::unique_lock lock(shared->mutex);
      if (gone()) return;
      shared->listener(std::move(addresses));
      if (shared->ended.wait_for(lock, options.lookup_interval, gone)) return;
    }
  }).detach();
}

NameWatch::~NameWatch() {
  const std::lock_guard lock(shared_->mutex);
  shared_->listener = nullptr;
  shared_->ended.notify_one();
}

}  // namespace sennit

// Which workers there are.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "scheduler/fleet/discovery.h"
#include "scheduler/fleet/supervisor.h"

namespace sennit {

// A worker during one term.
struct Member {
  bool on_device() const { return backend == kDeviceBackend; }

  std::shared_ptr<Supervisor> supervisor;
  int id = 0;
  uint64_t term = 0;
  std::string backend;
  // 0 for no limit.
  size_t memory_bytes = 0;
  // Not while a local worker restarts.
  bool ready = false;
  bool remote = false;
  // Of a local worker's device.
  std::optional<int> device_number;
};

struct RollCall {
  // In order of id.
  std::vector<Member> members;
  // Until when it is worth waiting for the first word from names and addresses that are new.
  std::chrono::steady_clock::time_point expecting_until;
  // Why some worker is not a member, in words.
  std::string absence;
};

// Has a supervisor for each local worker, and for each address of the remote workers' names. A new
// address takes the lowest free id. Thread-safe.
class Roster {
 public:
  Roster(const SchedulerOptions& options, std::span<const WorkerSetup> local,
         std::span<const WorkerName> names, const std::shared_ptr<RegionPool>& regions,
         Dispatcher& dispatcher, Doorbell& bell);

  // Goes on without a device that does not open, unless the user asked for it.
  absl::Status WaitForLocalWorkers();
  RollCall Call() const;
  // Leaves out a worker's second address, and one that has never answered while another of its name
  // does: `localhost` may well stand for an address on which nothing listens.
  std::vector<WorkerInfo> List() const;
  // Ends every worker, or the link to it, and waits for that.
  void Stop();

 private:
  using Clock = std::chrono::steady_clock;

  struct Name {
    std::string host;
    // From the last lookup that worked.
    std::set<std::string> addresses;
    absl::Status failure;
    bool looked_up = false;
  };
  struct Entry {
    std::shared_ptr<Supervisor> supervisor;
    // Empty for a local worker.
    std::string address;
    // A position in `names_`.
    size_t name = 0;
    Clock::time_point added;
  };

  void NoteLookup(size_t index, absl::StatusOr<std::set<std::string>> addresses);
  void AddRemote(size_t name, const std::string& address);
  bool Claim(int id, uint64_t instance);

  const SchedulerOptions options_;
  const int local_workers_;
  Dispatcher& dispatcher_;
  Doorbell& bell_;
  const Clock::time_point start_ = Clock::now();

  // Supervisors take this one, and never the next.
  std::mutex claims_mutex_;
  // The instance that each id is connected to.
  std::map<int, uint64_t> claims_;

  mutable std::mutex mutex_;
  std::vector<Name> names_;
  // By id.
  std::map<int, Entry> entries_;

  std::deque<NameWatch> watches_;
};

}  // namespace sennit

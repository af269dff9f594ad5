#include "scheduler/fleet/roster.h"

#include <algorithm>

#include "scheduler/devices.h"
#include "scheduler/transport/local_transport.h"
#include "scheduler/transport/remote_transport.h"

namespace sennit {
namespace {

// For one name. Each address costs a few threads here.
constexpr size_t kMostAddresses = 256;
// Enough for a lookup, or for a worker that is there to answer.
constexpr std::chrono::seconds kFirstWord{2};

}  // namespace

Roster::Roster(const SchedulerOptions& options, std::span<const WorkerSetup> local,
               std::span<const WorkerName> names, const std::shared_ptr<RegionPool>& regions,
               Dispatcher& dispatcher, Doorbell& bell)
    : options_(options),
      local_workers_(static_cast<int>(local.size())),
      dispatcher_(dispatcher),
      bell_(bell) {
  auto make_transport = options.make_transport;
  if (!make_transport) {
    make_transport = [command = options.worker_command, interval = options.heartbeat_interval,
                      limit = options.max_run_time,
                      regions] { return MakeLocalTransport(command, interval, limit, regions); };
  }
  for (int id = 0; id < local_workers_; ++id) {
    entries_[id].supervisor = std::make_shared<Supervisor>(
        Supervisor::Options{.id = id, .setup = local[id], .make_transport = make_transport},
        dispatcher, *options.observer, bell);
  }
  for (const WorkerName& name : names) names_.push_back({.host = name.host});
  for (size_t index = 0; index < names.size(); ++index) {
    watches_.emplace_back(names[index], options.remote, [this, index](auto addresses) {
      NoteLookup(index, std::move(addresses));
    });
  }
}

absl::Status Roster::WaitForLocalWorkers() {
  for (int id = 0; id < local_workers_; ++id) {
    std::unique_lock lock(mutex_);
    Supervisor& supervisor = *entries_.at(id).supervisor;
    lock.unlock();
    absl::Status started = supervisor.WaitUntilReady();
    if (started.ok()) continue;
    if (id < options_.workers || DemandsDevice(options_.backends.front(), options_.devices)) {
      return started;
    }
    supervisor.Join();
    options_.observer->OnNoDevice(started);
  }
  return absl::OkStatus();
}

void Roster::NoteLookup(size_t index, absl::StatusOr<std::set<std::string>> addresses) {
  const std::lock_guard lock(mutex_);
  Name& name = names_[index];
  if (addresses.ok() && addresses->size() > kMostAddresses) {
    addresses = Invalid("'%s' has %d addresses; the most is %d", name.host, addresses->size(),
                        kMostAddresses);
  }
  if (!addresses.ok() && addresses.status() != name.failure) {
    options_.observer->OnLookupFailed(addresses.status());
  }
  name.failure = addresses.status();
  if (addresses.ok()) name.addresses = *std::move(addresses);

  std::erase_if(entries_, [](const auto& entry) {
    const bool gone = !entry.second.address.empty() && entry.second.supervisor->stopped();
    if (gone) entry.second.supervisor->Join();
    return gone;
  });
  std::set<std::string> fresh = name.addresses;
  for (const auto& [id, entry] : entries_) {
    if (entry.address.empty()) continue;
    fresh.erase(entry.address);
    const auto lists = [&](const Name& any) { return any.addresses.contains(entry.address); };
    if (std::ranges::none_of(names_, lists)) entry.supervisor->Retire();
  }
  for (const std::string& address : fresh) AddRemote(index, address);
  if (!std::exchange(name.looked_up, true)) bell_.Ring();
}

void Roster::AddRemote(size_t name, const std::string& address) {
  int id = 0;
  while (entries_.contains(id)) ++id;
  const RemoteWorker worker{.address = address,
                            .name = names_[name].host,
                            .tls = options_.remote.tls,
                            .heartbeat_interval = options_.heartbeat_interval};
  Supervisor::Options remote{
      .id = id,
      .make_transport = [worker] { return MakeRemoteTransport(worker); },
      .address = address,
      .claim = [this, id](uint64_t instance) { return Claim(id, instance); }};
  entries_[id] = {.supervisor = std::make_shared<Supervisor>(std::move(remote), dispatcher_,
                                                             *options_.observer, bell_),
                  .address = address,
                  .name = name,
                  .added = Clock::now()};
}

// Claiming 0 gives up the id's earlier claim.
bool Roster::Claim(int id, uint64_t instance) {
  const std::lock_guard lock(claims_mutex_);
  claims_.erase(id);
  if (instance == 0) return true;
  const auto same = [&](const auto& claim) { return claim.second == instance; };
  return std::ranges::none_of(claims_, same) && claims_.emplace(id, instance).second;
}

RollCall Roster::Call() const {
  const std::lock_guard lock(mutex_);
  RollCall roll{.absence = "none is known"};
  for (const Name& name : names_) {
    if (!name.looked_up) roll.expecting_until = start_ + kFirstWord;
    if (!name.failure.ok()) roll.absence = std::string(name.failure.message());
  }
  for (const auto& [id, entry] : entries_) {
    const Supervisor::Standing standing = entry.supervisor->standing();
    if (standing.term != 0) {
      roll.members.push_back({.supervisor = entry.supervisor,
                              .id = id,
                              .term = standing.term,
                              .backend = standing.info.backend,
                              .memory_bytes = standing.memory_bytes,
                              .ready = standing.info.state == WorkerState::kReady,
                              .remote = !entry.address.empty(),
                              .device_number = entry.supervisor->device_number()});
    } else if (!standing.last_loss.ok()) {
      roll.absence = absl::StrFormat("worker %d: %s", id, standing.last_loss.message());
    } else if (standing.ever_ready) {
      roll.absence = absl::StrFormat("worker %d has gone", id);
    } else {
      roll.expecting_until = std::max(roll.expecting_until, entry.added + kFirstWord);
    }
  }
  return roll;
}

std::vector<WorkerInfo> Roster::List() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<size_t, Supervisor::Standing>> standings;
  std::set<size_t> answering;
  for (const auto& [id, entry] : entries_) {
    const bool remote = !entry.address.empty();
    Supervisor::Standing standing = entry.supervisor->standing();
    if (entry.supervisor->stopped() && (remote || !standing.ever_ready)) continue;
    const bool second_address = standing.term == 0 && absl::IsAlreadyExists(standing.last_loss);
    if (remote && (standing.ever_ready || second_address)) answering.insert(entry.name);
    if (!second_address) standings.emplace_back(entry.name, std::move(standing));
  }
  std::vector<WorkerInfo> workers;
  for (const auto& [name, standing] : standings) {
    if (standing.ever_ready || !answering.contains(name)) workers.push_back(standing.info);
  }
  return workers;
}

void Roster::Stop() {
  watches_.clear();
  // Nothing changes the entries now, and callbacks on supervisors' threads may read them.
  for (const auto& [id, entry] : entries_) entry.supervisor->RequestStop();
  for (const auto& [id, entry] : entries_) entry.supervisor->Join();
}

}  // namespace sennit

// One model's stay on the workers: how it is cut, and who has each stage.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/fleet/roster.h"
#include "scheduler/partition/model_plan.h"

namespace sennit {

// It follows the workers in short steps, none of which waits for one. Only the placer's thread
// calls it, except as noted. tenant.cc decides what is to be done, tenant_layout.cc where, and
// tenant_devices.cc whether on a device.
class Tenant {
 public:
  using Clock = std::chrono::steady_clock;

  struct Surroundings {
    const RollCall& roll;
    // All of them, this one included.
    std::span<const std::shared_ptr<Tenant>> tenants;
    Dispatcher& dispatcher;
    Observer& observer;
    // See `RemoteOptions::patience`.
    Clock::duration patience;
    PartitionId& next_stage_id;
  };

  // `graph` is that of `prepared`. `serial` differs for each tenant of a fleet.
  Tenant(PreparedModel prepared, Graph graph, ModelOptions options, uint64_t serial);

  // These six are thread-safe.
  const QueuedModel& queued() const { return queued_; }
  // Called once. Fails if any worker does, unless it has gone, is remote and full, or is a
  // device that can be spared.
  absl::Status WaitUntilLoaded() { return first_load_.get_future().get(); }
  std::vector<PartitionInfo> partitions() const;
  // Why some stage can find no worker. Empty if all can.
  std::string trouble() const;
  void GiveNotice() { leaving_ = true; }
  bool leaving() const { return leaving_; }

  bool loaded() const { return phase_ == Phase::kLoaded; }
  // Every stage is loaded on some member.
  bool whole() const;

  // Takes in what the workers have done, and forgets the replicas of those that have gone.
  void ReadMail(const RollCall& roll, Observer& observer);
  // Returns when to call it again, if nothing happens before.
  Clock::time_point Step(const Surroundings& around);
  // Leaves every worker. If the first load has not ended, it fails with `reason`.
  void Vacate(const absl::Status& reason);

 private:
  enum class Phase : uint8_t { kLoading, kLoaded, kVacated };
  struct Replica {
    Member member;
    Supervisor::LoadMail mail;
    bool loaded = false;
  };
  struct Survey {
    Member member;
    Supervisor::SurveyMail mail;
    std::optional<std::vector<std::string>> refusals;
  };

  bool settled() const;
  void NoteFailure(const Member& member, const absl::Status& error, Observer& observer);
  void NoteRefusal(const Member& member, const absl::Status& error);
  absl::Status Arrange(const Surroundings& around);
  // Nothing while a worker has yet to answer.
  std::optional<std::vector<BackendSupport>> SurveyBackends(std::span<const Member> members);
  Clock::time_point Report(const absl::Status& obstacle, const Surroundings& around);

  bool MayUse(const Member& member) const;
  // Fails if it must have a device, and none is among `members`.
  absl::Status CheckForDevice(std::span<const Member> members) const;
  void LeaveDevice(const absl::Status& cause, Observer& observer);
  // False if it has none, or cannot do without.
  bool GiveUpDevices(std::span<const Member> members, const absl::Status& cause,
                     Observer& observer);
  // For a plan that is about to replace `plan_`.
  void ExplainLackOfDevice(std::span<PlannedPartition> plan, const Surroundings& around);

  // Placements hold positions in `members`.
  std::vector<std::vector<int>> PlacementAmong(std::span<const Member> members) const;
  bool Adjust(std::span<const Member> members, const Surroundings& around);
  absl::Status Cut(std::span<const Member> members, std::span<const BackendSupport> support,
                   const Surroundings& around);
  void Adopt(std::vector<PlannedPartition> plan, const Graph& graph, const Surroundings& around);
  void Apply(const std::vector<std::vector<int>>& placement, std::span<const Member> members);
  // What the other tenants leave. `spares`: whether all their replicas count, or one of each stage.
  MemoryBudget Budget(std::span<const Member> members, const Surroundings& around,
                      bool spares) const;
  MemoryNeed HeldOn(uint64_t term, bool spares) const;
  void EvictSparesFrom(const Member& member, const Surroundings& around);
  void DropReplicas(absl::FunctionRef<bool(size_t stage, const Replica& replica)> unwanted);
  void Publish();

  const std::shared_ptr<const PreparedModel> prepared_;
  const ModelOptions options_;
  const uint64_t serial_;
  const GraphCost cost_;
  const QueuedModel queued_;
  // Until the first cut. Later ones are rare, and import it again.
  std::optional<Graph> graph_;
  std::promise<absl::Status> first_load_;
  std::atomic<bool> leaving_ = false;
  Phase phase_ = Phase::kLoading;

  // By backend.
  std::map<std::string, Survey> surveys_;
  // The backends that there were when it was last cut.
  std::set<std::string> backends_considered_;
  std::vector<PlannedPartition> plan_;
  std::shared_ptr<const Deployment> deployment_;
  // By stage, and then oldest first.
  std::vector<std::vector<Replica>> replicas_;

  // The terms of the workers that refused it. They are asked again only if no other will do.
  std::set<uint64_t> refused_;
  absl::Status refusal_;
  // The last refusal that ends a first load.
  absl::Status fatal_refusal_;
  Clock::time_point ask_again_;
  // Why it last left a device. Empty once it is cut for one again.
  std::string device_trouble_;
  // Surveys and loads that went with their workers since it was last whole.
  int lost_calls_ = 0;
  absl::Status last_lost_call_;
  // Since when it has been in trouble, and why. Both last until it is whole again.
  std::optional<Clock::time_point> trouble_since_;
  absl::Status trouble_;

  mutable std::mutex published_mutex_;
  std::vector<PartitionInfo> published_;
  std::string published_trouble_;
};

}  // namespace sennit

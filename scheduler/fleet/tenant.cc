#include "scheduler/fleet/tenant.h"

#include <algorithm>
#include <numeric>

namespace sennit {
namespace {

// Between attempts to load a model that every worker with room for it has refused.
constexpr std::chrono::seconds kReloadInterval{5};

}  // namespace

Tenant::Tenant(PreparedModel prepared, Graph graph, ModelOptions options, uint64_t serial)
    : prepared_(std::make_shared<PreparedModel>(std::move(prepared))),
      options_(std::move(options)),
      serial_(serial),
      cost_(NominalCost(graph)),
      queued_{options_.name, options_.queue,
              Batching::For(graph, options_,
                            std::reduce(cost_.node_flops.begin(), cost_.node_flops.end()))},
      graph_(std::move(graph)) {}

std::vector<PartitionInfo> Tenant::partitions() const {
  const std::lock_guard lock(published_mutex_);
  return published_;
}

std::string Tenant::trouble() const {
  const std::lock_guard lock(published_mutex_);
  return published_trouble_;
}

bool Tenant::whole() const {
  return !replicas_.empty() && std::ranges::all_of(replicas_, [](const auto& stage) {
    return std::ranges::any_of(stage, &Replica::loaded);
  });
}

bool Tenant::settled() const {
  return std::ranges::all_of(
      replicas_, [](const auto& stage) { return std::ranges::all_of(stage, &Replica::loaded); });
}

void Tenant::ReadMail(const RollCall& roll, Observer& observer) {
  const auto present = [&](uint64_t term) {
    return std::ranges::count(roll.members, term, &Member::term) > 0;
  };
  std::erase_if(refused_, [&](uint64_t term) { return !present(term); });
  for (size_t stage = 0; stage < replicas_.size(); ++stage) {
    for (Replica& replica : replicas_[stage]) {
      std::optional<absl::StatusOr<LoadReport>> mail = replica.mail->Take();
      if (!mail && !replica.loaded && !present(replica.member.term)) {
        mail = absl::UnavailableError(roll.absence);
      }
      if (!mail) continue;
      replica.loaded = mail->ok();
      if (mail->ok()) {
        const std::lock_guard lock(published_mutex_);
        size_t& arena = published_[stage].arena_bytes;
        arena = std::max(arena, (*mail)->arena_bytes);
      } else {
        NoteFailure(replica.member, mail->status(), observer);
        replica.mail = nullptr;
      }
    }
  }
  DropReplicas([&](size_t /*stage*/, const Replica& replica) {
    return !replica.mail || !present(replica.member.term);
  });

  for (auto next = surveys_.begin(); next != surveys_.end();) {
    const auto current = next++;
    Survey& survey = current->second;
    auto mail = survey.mail->Take();
    if (!mail) continue;
    if (mail->ok() && (*mail)->size() != cost_.node_flops.size()) {
      mail = absl::InternalError("the worker's survey is not of this model");
    }
    if (mail->ok()) {
      survey.refusals = **std::move(mail);
    } else {
      NoteFailure(survey.member, mail->status(), observer);
      surveys_.erase(current);
    }
  }
}

void Tenant::NoteFailure(const Member& member, const absl::Status& error, Observer& observer) {
  if (absl::IsUnavailable(error)) {
    ++lost_calls_;
    last_lost_call_ = error;
    return;
  }
  if (member.on_device() && options_.backend == Target::kAny) {
    LeaveDevice(error, observer);
  } else if (loaded() || (member.remote && absl::IsResourceExhausted(error))) {
    // Other front ends may have filled this worker, and left room on the rest.
    if (!trouble_since_) observer.OnModelRefused(queued_.name, member.id, error);
  } else {
    fatal_refusal_ = error;
  }
  NoteRefusal(member, error);
}

void Tenant::NoteRefusal(const Member& member, const absl::Status& error) {
  refused_.insert(member.term);
  refusal_ = error;
  ask_again_ = Clock::now() + kReloadInterval;
}

Tenant::Clock::time_point Tenant::Step(const Surroundings& around) {
  const Clock::time_point now = Clock::now();
  if (phase_ == Phase::kVacated) return Clock::time_point::max();
  // Workers that start together should all have a say in the first cut.
  if (!deployment_ && now < around.roll.expecting_until) return around.roll.expecting_until;
  if (whole()) lost_calls_ = 0;
  if (phase_ == Phase::kLoading) {
    if (lost_calls_ >= RetryBudget::kLosses) {
      Vacate(Error(absl::StatusCode::kInternal,
                   "a worker was lost %d times while loading the model; last, %s", lost_calls_,
                   last_lost_call_.message()));
      return Clock::time_point::max();
    }
    if (!fatal_refusal_.ok()) {
      if (settled()) Vacate(fatal_refusal_);
      return Clock::time_point::max();
    }
  }
  if (trouble_since_ && now >= ask_again_) refused_.clear();

  const absl::Status obstacle = Arrange(around);
  Publish();
  if (phase_ == Phase::kLoading && whole() && settled()) {
    phase_ = Phase::kLoaded;
    trouble_since_.reset();
    first_load_.set_value(absl::OkStatus());
  }
  const Clock::time_point next = Report(obstacle, around);
  const std::lock_guard lock(published_mutex_);
  published_trouble_ = trouble_since_ ? std::string(trouble_.message()) : "";
  return next;
}

// Fails if some stage has no worker, and none can be found.
absl::Status Tenant::Arrange(const Surroundings& around) {
  std::vector<Member> members = around.roll.members;
  std::erase_if(members, [&](const Member& member) { return !MayUse(member); });
  const bool adjusted = deployment_ && Adjust(members, around);
  const auto considered = [&](const Member& member) {
    return backends_considered_.contains(member.backend);
  };
  if ((adjusted || whole()) && std::ranges::all_of(members, considered)) return absl::OkStatus();
  if (members.empty()) {
    if (!refused_.empty()) return refusal_;
    return Error(absl::StatusCode::kUnavailable, "no worker is available (%s)",
                 around.roll.absence);
  }
  if (!adjusted) SENNIT_RETURN_IF_ERROR(CheckForDevice(members));
  const std::optional<std::vector<BackendSupport>> support = SurveyBackends(members);
  if (!support) return absl::OkStatus();
  absl::Status cut = Cut(members, *support, around);
  if (absl::IsResourceExhausted(cut) && GiveUpDevices(members, cut, around.observer)) {
    return Arrange(around);
  }
  if (adjusted) return absl::OkStatus();
  if (!absl::IsResourceExhausted(cut) || refused_.empty()) return cut;
  return Error(cut.code(), "%s; %d more refused it: %s", cut.message(), refused_.size(),
               refusal_.message());
}

// Asks one worker of each backend, a ready one if there is any. A device's comes first, and the
// rest in the order of their first workers.
std::optional<std::vector<BackendSupport>> Tenant::SurveyBackends(std::span<const Member> members) {
  std::vector<BackendSupport> table;
  bool complete = true;
  for (const Member& first : members) {
    if (std::ranges::count(table, first.backend, &BackendSupport::backend) > 0) continue;
    Survey& survey = surveys_[first.backend];
    if (!survey.mail) {
      const auto ready = std::ranges::find_if(members, [&](const Member& member) {
        return member.backend == first.backend && member.ready;
      });
      const Member& asked = ready != members.end() ? *ready : first;
      survey = {.member = asked, .mail = asked.supervisor->Survey(prepared_)};
    }
    complete = complete && survey.refusals;
    table.insert(first.on_device() ? table.begin() : table.end(),
                 {first.backend, survey.refusals.value_or(std::vector<std::string>())});
  }
  if (!complete) return std::nullopt;
  return table;
}

// Lets requests, or the first load, wait or fail.
Tenant::Clock::time_point Tenant::Report(const absl::Status& obstacle, const Surroundings& around) {
  const Clock::time_point now = Clock::now();
  if (whole() || (phase_ == Phase::kLoading && obstacle.ok())) {
    if (std::exchange(trouble_since_, std::nullopt) && loaded()) {
      around.dispatcher.SetFailure(queued_, absl::OkStatus());
      around.observer.OnModelAvailability(queued_.name, absl::OkStatus());
    }
    return Clock::time_point::max();
  }
  const absl::Status cause =
      obstacle.ok() && lost_calls_ >= RetryBudget::kLosses ? last_lost_call_ : obstacle;
  if (!cause.ok()) {
    trouble_ = cause;
    if (!trouble_since_ && loaded()) around.observer.OnModelAvailability(queued_.name, cause);
    trouble_since_ = trouble_since_.value_or(now);
  }
  if (!trouble_since_) return Clock::time_point::max();

  const Clock::time_point deadline = *trouble_since_ + around.patience;
  if (phase_ == Phase::kLoading) {
    // It waits for a first worker, or for one that it has lost, but not for one of another kind.
    const bool may_pass =
        absl::IsUnavailable(trouble_) && (around.roll.members.empty() || lost_calls_ > 0);
    if (now >= deadline || !may_pass) Vacate(trouble_);
    return deadline;
  }
  const Clock::time_point next = refused_.empty() ? Clock::time_point::max() : ask_again_;
  if (now < deadline) return std::min(deadline, next);
  around.dispatcher.SetFailure(
      queued_, Error(absl::StatusCode::kUnavailable, "model '%s' cannot run: %s", queued_.name,
                     trouble_.message()));
  return next;
}

void Tenant::Vacate(const absl::Status& reason) {
  DropReplicas([](size_t /*stage*/, const Replica& /*replica*/) { return true; });
  if (std::exchange(phase_, Phase::kVacated) == Phase::kLoading) first_load_.set_value(reason);
}

}  // namespace sennit

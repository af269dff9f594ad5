// Which devices a tenant may use, and how it does without them.
#include <algorithm>

#include "scheduler/fleet/tenant.h"

namespace sennit {

bool Tenant::MayUse(const Member& member) const {
  if (refused_.contains(member.term)) return false;
  if (!member.on_device()) return true;
  const auto named = [&](int number) { return member.device_number == number; };
  return options_.backend != Target::kCpu &&
         (options_.devices.empty() || std::ranges::any_of(options_.devices, named));
}

absl::Status Tenant::CheckForDevice(std::span<const Member> members) const {
  if (options_.backend != Target::kOpenCl || std::ranges::any_of(members, &Member::on_device)) {
    return absl::OkStatus();
  }
  if (!refused_.empty()) return refusal_;
  return Error(absl::StatusCode::kUnavailable,
               "the model's backend is opencl, and no worker has %s; see --backend and --devices",
               options_.devices.empty() ? "an OpenCL device" : "a device that it names");
}

void Tenant::LeaveDevice(const absl::Status& cause, Observer& observer) {
  device_trouble_ = std::string(cause.message());
  // A model in trouble asks its devices again and again.
  if (!trouble_since_) observer.OnModelLeftDevice(queued_.name, cause);
}

bool Tenant::GiveUpDevices(std::span<const Member> members, const absl::Status& cause,
                           Observer& observer) {
  const auto devices = std::ranges::count_if(members, &Member::on_device);
  if (options_.backend != Target::kAny || devices == 0 || devices == std::ssize(members)) {
    return false;
  }
  for (const Member& member : members) {
    if (member.on_device()) NoteRefusal(member, cause);
  }
  LeaveDevice(cause, observer);
  return true;
}

void Tenant::ExplainLackOfDevice(std::span<PlannedPartition> plan, const Surroundings& around) {
  if (UsesDevice(plan)) return device_trouble_.clear();
  if (device_trouble_.empty() && UsesDevice(plan_)) {
    LeaveDevice(Error(absl::StatusCode::kUnavailable, "the device's worker has gone (%s)",
                      around.roll.absence),
                around.observer);
  }
  if (device_trouble_.empty()) return;
  for (PlannedPartition& planned : plan) {
    planned.host_reasons = {{device_trouble_, planned.partition.nodes}};
  }
}

}  // namespace sennit

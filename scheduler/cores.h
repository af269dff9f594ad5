// How many cores this process may keep busy.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

namespace sennit {

// The big cores in its affinity mask, or its cgroup's quota if that is less. At least 1.
int AvailableCores();

// Lowers for good the priority of the calling thread, and of those that it starts. For loading
// models, which should not slow down those that serve.
void GiveWayToRequests();

// How many of `cores` have over half the capacity of the best among them. A little core would hold
// up the others' share of a kernel. `root` has the form of /sys/devices/system/cpu.
int CountBigCores(std::span<const int> cores, const std::filesystem::path& root);

// The tightest CPU quota, in cores, on a cgroup or those above it, in cgroup v2 or v1.
// `membership` has the form of /proc/self/cgroup, and `root` is where cgroups are mounted.
std::optional<double> CgroupQuota(const std::filesystem::path& membership,
                                  const std::filesystem::path& root);

}  // namespace sennit

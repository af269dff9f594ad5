// How many cores this process may keep busy.
#pragma once

#include <filesystem>
#include <optional>

namespace sennit {

// The cores in its affinity mask, or its cgroup's quota if that is less. At least 1.
int AvailableCores();

// The tightest CPU quota, in cores, on a cgroup or those above it, in cgroup v2 or v1.
// `membership` has the form of /proc/self/cgroup, and `root` is where cgroups are mounted.
std::optional<double> CgroupQuota(const std::filesystem::path& membership,
                                  const std::filesystem::path& root);

}  // namespace sennit

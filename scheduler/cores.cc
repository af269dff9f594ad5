#include "scheduler/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace sennit {
namespace {

// With no quota, v2 says "max" and v1 says -1.
std::optional<double> QuotaOf(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

std::vector<int> AllowedCores() {
  cpu_set_t allowed;
  const bool is_known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  const int end = is_known ? CPU_SETSIZE : static_cast<int>(std::thread::hardware_concurrency());
  std::vector<int> cores;
  for (int core = 0; core < end; ++core) {
    if (!is_known || CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

}  // namespace

std::optional<double> CgroupQuota(const std::filesystem::path& membership,
                                  const std::filesystem::path& root) {
  std::optional<double> tightest;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    // "0::/path" in v2, "4:cpu,cpuacct:/path" in v1.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (!fields[1].empty() && !absl::StrContains("," + fields[1] + ",", ",cpu,")) continue;
    const std::filesystem::path mount = fields[1].empty() ? root : root / "cpu";
    for (auto group = std::filesystem::path(fields[2]).relative_path();;
         group = group.parent_path()) {
      const std::optional<double> quota = QuotaOf(mount / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

int CountBigCores(std::span<const int> cores, const std::filesystem::path& root) {
  // Machines whose cores are all alike may have no such files.
  std::vector<int> capacities(cores.size(), 1);
  int best = 0;
  for (size_t i = 0; i < cores.size(); ++i) {
    std::ifstream(root / ("cpu" + std::to_string(cores[i])) / "cpu_capacity") >> capacities[i];
    best = std::max(best, capacities[i]);
  }
  return static_cast<int>(
      std::ranges::count_if(capacities, [&](int capacity) { return 2 * capacity > best; }));
}

void GiveWayToRequests() {
  // Against a busy thread this leaves a tenth of a core, so a load ends even under overload. On
  // Linux each thread has its own niceness.
  std::ignore = nice(10);
}

int AvailableCores() {
  const double cores = CountBigCores(AllowedCores(), "/sys/devices/system/cpu");
  // Rounded down, since threads that overrun a quota are all stopped until its next period.
  const double quota = CgroupQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cores);
  return std::max(1, static_cast<int>(std::min(cores, quota)));
}

}  // namespace sennit

#include "compute/opencl/tuning/build_ahead.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "compute/opencl/tuning/test_rig.h"

namespace sennit::opencl {
namespace {

// Each child opens the device and lowers the model, which takes time and memory.
constexpr int kFewestBuilders = 4;
constexpr int kMostBuilders = 12;

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Candidates of one operator and name mostly have the same programs, so one builder takes them all.
Settings SettingsForShare(BuildScope scope, size_t share, size_t shares) {
  const auto choose = [=](Device& device, const KernelRequest& request, Candidates& candidates) {
    if (scope == BuildScope::kDefaults && !candidates.empty()) candidates.resize(1);
    WeightCache weights;
    for (const Candidate& candidate : candidates) {
      const std::string key = candidate.name + std::string(request.node.op_type());
      if (std::hash<std::string>()(key) % shares != share) continue;
      BuildCandidate(device, request, weights, candidate).IgnoreError();
    }
    candidates = {{"nothing", [](KernelBuilder&) {}}};
  };
  return {.choose = choose};
}

}  // namespace

void BuildAhead(BuildScope scope, absl::FunctionRef<void(Settings settings)> specialise) {
  const int builders = std::min(UsableCores(), kMostBuilders);
  if (builders < kFewestBuilders) return;
  std::vector<pid_t> children;
  for (int share = 0; share < builders; ++share) {
    const pid_t child = fork();
    if (child == 0) {
      specialise(SettingsForShare(scope, share, builders));
      _exit(0);
    }
    if (child > 0) children.push_back(child);
  }
  for (const pid_t child : children) waitpid(child, nullptr, 0);
}

}  // namespace sennit::opencl

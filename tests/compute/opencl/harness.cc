#include "tests/compute/opencl/harness.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>

#include "compute/executor/executable.h"

namespace sennit::opencl {
namespace {

// Backends are shared by all trials, for their programs, and ask the current one what to run.
std::function<void(Candidates&)> choose_candidates;

std::shared_ptr<Backend> CreateTrialBackend(bool small) {
  DeviceInfo info = TestDevice();
  if (small) {
    info.largest_group = 64;
    info.local_bytes = 16 << 10;
    info.unified_memory = false;
  }
  const auto choose = [](Device&, const KernelRequest&, Candidates& candidates) {
    choose_candidates(candidates);
  };
  return OpenClBackend::Create(info, {.choose = choose}).value();
}

// Never destroyed: a driver may be gone before static objects are.
const std::shared_ptr<Backend>& TrialBackend(bool small) {
  static const auto* backends = new std::array{CreateTrialBackend(false), CreateTrialBackend(true)};
  return (*backends)[small ? 1 : 0];
}

}  // namespace

DeviceInfo TestDevice() {
  DeviceInfo info = FindDevice("").value();
  // NVIDIA's driver compiles `half` without saying so, which lets it stand in for those that do.
  info.half_arithmetic |= info.nvidia_capability > 0;
  return info;
}

void Trial::ExpectMatches(const std::vector<ValueId>& outputs, std::string_view kernel,
                          float floor) {
  const absl::StatusOr<std::vector<Tensor>> expected = Finish(outputs);
  ASSERT_TRUE(expected.ok()) << expected.status();

  bool has_choice = false;
  for (const bool preferred : {true, false}) {
    if (!preferred && !has_choice) return;
    choose_candidates = [&](Candidates& candidates) {
      const auto differs = [&](const Candidate& c) { return c.name.find(only) == c.name.npos; };
      if (!std::ranges::all_of(candidates, differs)) std::erase_if(candidates, differs);
      if (candidates.size() < 2) return;
      has_choice = true;
      if (!preferred) std::swap(candidates[0], candidates[Between(1, std::ssize(candidates) - 1)]);
      // A candidate that does not build must not hide behind the next.
      if (!small_device) candidates.resize(1);
    };
    // Oclgrind forgets all of a buffer beyond what the host last wrote, so none may be reused.
    if (std::getenv("OCLGRIND_UNINITIALIZED") != nullptr) TrialBackend(small_device)->TrimPools();
    const auto executable = Executable::Create(graph, TrialBackend(small_device), options);
    ASSERT_TRUE(executable.ok()) << executable.status();
    std::string kernels;
    const auto observer = [&](const StepReport& step) {
      absl::StrAppendFormat(&kernels, "%s; ", step.kernel);
    };
    const auto actual = (*executable)->Run(inputs(), {.observer = observer});
    ASSERT_TRUE(actual.ok()) << actual.status();
    SCOPED_TRACE(kernels);
    if (preferred) {
      EXPECT_THAT(kernels, testing::HasSubstr(std::string(kernel)));
    }
    ExpectClose(*actual, *expected, floor);
  }
}

}  // namespace sennit::opencl

#include "scheduler/worker/worker_host.h"

#include <atomic>
#include <cstdlib>
#include <thread>

#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

void UnloadInTwoThreadsAtOnce() {
  std::atomic<int> absent = 2;
  const auto unload = [&] {
    const auto host = WorkerHost::Create({.backend = "reference"}, CreateBackend).value();
    --absent;
    while (absent > 0) continue;
    host->Unload(1);
  };
  const std::jthread first(unload), second(unload);
}

// Fails only in a fresh process with two idle cores and another allocator, such as the sanitizer's.
TEST(WorkerHostDeathTest, TheFirstUnloadsMayCoincide) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (int attempt = 0; attempt < 10; ++attempt) {
    EXPECT_EXIT((UnloadInTwoThreadsAtOnce(), std::_Exit(0)), testing::ExitedWithCode(0), "");
  }
}

}  // namespace
}  // namespace sennit::test

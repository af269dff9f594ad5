#include "scheduler/worker/worker_host.h"

#include <atomic>
#include <cstdlib>
#include <thread>

#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

TEST(WorkerHostTest, ChecksAPartitionAgainstItsGraph) {
  const auto host = WorkerHost::Create({.backend = "reference"}, CreateBackend).value();
  const PreparedModel model = Prepared(Chain({"Neg", "Tanh"}));
  const Partition whole = Whole(model);
  for (const Partition& bad :
       {Partition{{0, 2}, whole.inputs, whole.outputs},
        Partition{{-1}, whole.inputs, whole.outputs},
        Partition{{0, 0, 1}, whole.inputs, whole.outputs},
        Partition{{1}, whole.inputs, whole.outputs}, Partition{{0}, whole.inputs, whole.outputs},
        Partition{whole.nodes, {99}, whole.outputs}, Partition{whole.nodes, whole.inputs, {-1}}}) {
    EXPECT_THAT(host->Load(1, model, bad),
                FailsWith(absl::StatusCode::kInvalidArgument, "a partition"));
  }
  EXPECT_TRUE(host->Load(1, model, whole).ok());
}

TEST(WorkerHostTest, AnUnloadFreesTheArenaUnlessAnotherPartitionNeedsIt) {
  std::shared_ptr<Backend> backend = CreateBackend("reference").value();
  const auto host = WorkerHost::Create({}, [&](auto&&...) { return backend; }).value();
  const PreparedModel model = Prepared(Chain({"Neg", "Tanh"}));
  const auto load_and_run = [&](PartitionId id, int64_t rows) {
    ASSERT_TRUE(host->Load(id, model, Whole(model)).ok());
    ASSERT_TRUE(host->Run({.partition = id, .inputs = {Rows(rows, 1)}}, {}).ok());
  };
  load_and_run(1, 1000);
  load_and_run(2, 1000);
  load_and_run(3, 10);
  const size_t arena_bytes = backend->pooled_bytes();
  ASSERT_GT(arena_bytes, 0);

  host->Unload(1);
  EXPECT_EQ(backend->pooled_bytes(), arena_bytes);
  host->Unload(2);
  EXPECT_EQ(backend->pooled_bytes(), 0);
}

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

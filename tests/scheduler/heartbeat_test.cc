// Frozen workers, and slow ones that must not be taken for frozen.
#include "scheduler/transport/heartbeat.h"

#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <future>

#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

// With a shorter one, a core that a hypervisor holds back would pass for a frozen worker.
constexpr std::chrono::milliseconds kBeat{60};
constexpr auto kLongerThanFreezing = 2 * HeartbeatWatch::kMissedBeatsIfFrozen * kBeat;

class HeartbeatTest : public testing::TestWithParam<const char*> {
 protected:
  // Starts one worker, loads a model and runs it. Returns how often the worker was restarted.
  int64_t StartLoadAndRun(float value) {
    const auto scheduler = Scheduler::Start({.workers = 1,
                                             .backends = {"faulty"},
                                             .heartbeat_interval = kBeat,
                                             .prepare = {.cache_dir = folder_.path() / "cache"}})
                               .value();
    const auto model =
        scheduler->Load(Save(Chain({"Neg"}), folder_.path() / "model.onnx"), {.name = "m"}).value();
    EXPECT_TRUE(model->InferAndWait({{Rows(1, value)}}).value().outputs.at(0) == Rows(1, -value));
    return scheduler->workers().at(0).restarts;
  }

  Switches switches_;
  ScratchFolder folder_;
};

TEST_F(HeartbeatTest, AWorkerThatFreezesWhileStartingIsReplaced) {
  Switches::Set("freeze start", true);
  StartLoadAndRun(1);
  EXPECT_FALSE(Switches::IsOn("freeze start"));
}

TEST_F(HeartbeatTest, AWorkerThatFreezesWhileLoadingIsReplaced) {
  Switches::Set("freeze load", true);
  EXPECT_EQ(StartLoadAndRun(1), 1);
}

TEST_P(HeartbeatTest, ASlowWorkerIsLeftAlone) {
  const std::string phase = GetParam();
  Switches::Set("hold " + phase, true);
  auto restarts = std::async(std::launch::async,
                             [&] { return StartLoadAndRun(phase == "run" ? kWaitForGate : 1); });
  ASSERT_TRUE(Eventually([] { return Switches::IsOn("waiting"); }));
  // A replacement would trip over this.
  Switches::Set("broken", true);
  std::this_thread::sleep_for(kLongerThanFreezing);
  Switches::Set("gate", true);
  EXPECT_EQ(restarts.get(), 0);
}

INSTANTIATE_TEST_SUITE_P(Phases, HeartbeatTest, testing::Values("start", "load", "run"));

TEST(HeartbeatWatchTest, ASilentProcessIsNotFrozenWhileItWantsACore) {
  auto [near, far] = Channel::SocketPair().value();
  const pid_t spinner = fork();
  ASSERT_GE(spinner, 0);
  if (spinner == 0) {
    alarm(60);
    while (true) std::this_thread::yield();
  }
  std::atomic<bool> frozen = false;
  const HeartbeatWatch watch(
      Channel(std::move(near)), spinner, kBeat, [] {}, [&] { frozen = true; });
  std::this_thread::sleep_for(kLongerThanFreezing);
  EXPECT_FALSE(frozen);
  kill(spinner, SIGSTOP);
  EXPECT_TRUE(Eventually([&] { return frozen.load(); }));
  kill(spinner, SIGKILL);
  waitpid(spinner, nullptr, 0);
}

}  // namespace
}  // namespace sennit::test

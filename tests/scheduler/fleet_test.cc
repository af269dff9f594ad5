// The scheduler with remote workers that come and go, and the steps by which it follows them.
#include <atomic>
#include <future>
#include <mutex>
#include <random>
#include <thread>

#include "scheduler/partition/rebalance.h"
#include "scheduler/worker/listener.h"
#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

class FleetTest : public testing::Test, private Observer {
 protected:
  // Worker `index` has a loopback address of its own, and the same port as the others.
  void StartWorker(size_t index) {
    listeners_.at(index) = Listener::Start({.address = HostOf(index) + ":" + port_,
                                            .backend = "faulty",
                                            .threads = 1,
                                            .cache_dir = folder_.path() / HostOf(index)})
                               .value();
    const std::string address = listeners_[index]->address();
    port_ = address.substr(address.find(':') + 1);
  }
  // Sets what the workers' name stands for.
  void List(const std::vector<size_t>& indices) {
    const std::lock_guard lock(name_->mutex);
    name_->hosts.clear();
    for (const size_t index : indices) name_->hosts.push_back(HostOf(index));
  }
  // With two workers running, of which these are listed.
  void Start(const std::vector<size_t>& listed,
             std::chrono::milliseconds patience = std::chrono::minutes(1)) {
    for (const size_t index : {0, 1}) StartWorker(index);
    List(listed);
    const auto resolve = [name = name_](const std::string& /*host*/) {
      const std::lock_guard lock(name->mutex);
      return name->hosts;
    };
    scheduler_ = Scheduler::Start({.remote = {.names = {"workers:" + port_},
                                              .lookup_interval = std::chrono::milliseconds(10),
                                              .patience = patience,
                                              .resolve = resolve},
                                   .prepare = {.cache_dir = folder_.path() / "cache"},
                                   .observer = this})
                     .value();
    ASSERT_TRUE(Eventually([&] { return Count(WorkerState::kReady) == listed.size(); }));
  }

  absl::StatusOr<std::shared_ptr<Model>> Load(const std::vector<std::string>& op_types,
                                              int partitions = 0) {
    return scheduler_->Load(
        Save(Chain(op_types), folder_.path() / "model.onnx"),
        {.name = op_types.front(), .partitions = partitions, .max_batch_size = 1});
  }
  static absl::StatusOr<Tensor> Infer(Model& model, float value) {
    const absl::StatusOr<InferResult> result = model.InferAndWait({{Rows(1, value)}});
    if (!result.ok()) return result.status();
    return result->outputs.at(0);
  }
  static std::future<absl::StatusOr<Tensor>> Send(Model& model, float value) {
    return std::async(std::launch::async, Infer, std::ref(model), value);
  }
  size_t Count(WorkerState state) const {
    return std::ranges::count(scheduler_->workers(), state, &WorkerInfo::state);
  }

  Switches switches_;
  ScratchFolder folder_;
  std::atomic<int> losses_ = 0;
  std::array<std::unique_ptr<Listener>, 2> listeners_;
  std::unique_ptr<Scheduler> scheduler_;

 private:
  // A lookup may outlast the test.
  struct Name {
    std::mutex mutex;
    std::vector<std::string> hosts;
  };

  static std::string HostOf(size_t index) { return "127.0.0." + std::to_string(2 + index); }
  void OnWorkerLost(const WorkerInfo& /*worker*/, const absl::Status& /*cause*/) override {
    ++losses_;
  }

  const std::shared_ptr<Name> name_ = std::make_shared<Name>();
  std::string port_ = "0";
};

TEST_F(FleetTest, AWorkerWhoseAddressGoesFirstAnswersItsBatch) {
  Start({0});
  const auto model = Load({"Neg"}).value();
  auto held = Send(*model, kWaitForGate);
  ASSERT_TRUE(Eventually([] { return Switches::IsOn("waiting"); }));
  List({1});
  ASSERT_TRUE(Eventually([&] { return Count(WorkerState::kDraining) == 1; }));
  ASSERT_TRUE(Eventually([&] { return model->partitions()[0].workers == std::vector{1}; }));
  Switches::Set("gate", true);
  EXPECT_EQ(held.get().value(), Rows(1, -kWaitForGate));
  EXPECT_TRUE(Eventually([&] { return scheduler_->workers().size() == 1; }));
  EXPECT_EQ(Infer(*model, 3).value(), Rows(1, -3));
  EXPECT_EQ(losses_, 0);
}

TEST_F(FleetTest, RequestsAndLoadsWaitOnlySoLongForAWorker) {
  Start({0}, std::chrono::milliseconds(100));
  const auto model = Load({"Neg"}).value();
  listeners_[0].reset();
  EXPECT_THAT(Infer(*model, 3), FailsWith(absl::StatusCode::kUnavailable, "no worker"));
  EXPECT_THAT(Load({"Relu"}), FailsWith(absl::StatusCode::kUnavailable, "no worker"));
  EXPECT_FALSE(model->ready() || scheduler_->ready());
  StartWorker(0);
  ASSERT_TRUE(Eventually([&] { return model->ready() && scheduler_->ready(); }));
  EXPECT_EQ(Infer(*model, 3).value(), Rows(1, -3));
}

TEST_F(FleetTest, ARequestThatCrashesWorkersFailsAlone) {
  Start({0, 1});
  const auto model = Load({"Neg"}).value();
  auto poison = Send(*model, kCrash);
  std::vector<std::future<absl::StatusOr<Tensor>>> others;
  for (int value = 0; value < 8; ++value) others.push_back(Send(*model, value + 1));
  EXPECT_THAT(poison.get(), FailsWith(absl::StatusCode::kInternal, "SIGABRT"));
  for (int value = 0; value < 8; ++value) {
    EXPECT_EQ(others[value].get().value(), Rows(1, -(value + 1)));
  }
  EXPECT_LT(losses_, 10);
}

TEST_F(FleetTest, AModelThatCrashesWorkersSoonFailsToLoadAndFailsNoRequest) {
  Start({0});
  const auto model = Load({"Neg"}).value();
  const std::jthread client([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_EQ(Infer(*model, 3).status(), absl::OkStatus());
  });
  // Its first partition loads well, each time.
  EXPECT_THAT(Load({"Relu", "Abs"}, 2), FailsWith(absl::StatusCode::kInternal, "SIGABRT"));
  EXPECT_LE(losses_, 3);
}

TEST_F(FleetTest, AWorkerThatCrashesOnAModelIsLeftWithoutIt) {
  Start({0});
  const auto model = Load({"Neg"}).value();
  Switches::Set("crash load", true);
  List({0, 1});
  ASSERT_TRUE(Eventually([&] { return losses_ >= 2; }));
  Switches::Set("crash load", false);
  ASSERT_TRUE(Eventually([&] { return Count(WorkerState::kReady) == 2; }));
  // A worker takes calls in order, so it has been offered the older model by the end of this.
  EXPECT_THAT(Load({"Relu"}).value()->partitions()[0].workers, testing::ElementsAre(0, 1));
  EXPECT_THAT(model->partitions()[0].workers, testing::ElementsAre(0));
  EXPECT_EQ(losses_, 2);
}

using Holders = std::vector<std::vector<int>>;

void ExpectWithinBudget(const Holders& placement, std::span<const PlannedPartition> partitions,
                        MemoryBudget budget) {
  for (size_t index = 0; index < placement.size(); ++index) {
    EXPECT_FALSE(placement[index].empty());
    for (const int worker : placement[index]) {
      EXPECT_TRUE(budget.Fits(worker, partitions[index].memory));
      budget.held[worker] = budget.held[worker] + partitions[index].memory;
    }
  }
}

TEST(Rebalance, KeepsToTheBudgetAndComesToRestAsWorkersComeAndGo) {
  std::mt19937 random(0);
  int rests = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<PlannedPartition> partitions(1 + (random() % 5), {.backend = "cpu"});
    for (PlannedPartition& partition : partitions) partition.memory.plain_bytes = random() % 10;
    Holders placement(partitions.size());
    MemoryBudget budget;
    for (int event = 0; event < 12; ++event) {
      if (budget.limits.empty() || random() % 3 != 0) {
        budget.limits.push_back(5 + (random() % 20));
      } else {
        budget.limits.pop_back();
        for (std::vector<int>& workers : placement) std::erase(workers, std::ssize(budget.limits));
      }
      budget.held.resize(budget.limits.size());
      const std::vector<std::string> backends(budget.limits.size(), "cpu");
      for (int step = 0;; ++step) {
        ASSERT_LT(step, 30) << "trial " << trial;
        const std::optional<Holders> next =
            Rebalance(partitions, backends, budget, placement, /*settled=*/true);
        if (!next) break;
        ExpectWithinBudget(*next, partitions, budget);
        if (std::exchange(placement, *next) != *next) continue;
        ++rests;
        break;
      }
    }
  }
  EXPECT_GT(rests, 3000);
}

}  // namespace
}  // namespace sennit::test

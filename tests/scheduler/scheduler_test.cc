// The scheduler with real worker processes.
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <random>
#include <set>
#include <thread>

#include "scheduler/cores.h"

#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

class Recorder final : public Observer {
 public:
  void OnWorkerLost(const WorkerInfo& /*worker*/, const absl::Status& /*cause*/) override {
    ++losses;
  }
  void OnBatchDone(const BatchReport& batch) override {
    const std::lock_guard lock(mutex_);
    batches_.push_back(batch);
  }
  // One field of every batch so far.
  std::vector<int> Each(int BatchReport::* field) {
    const std::lock_guard lock(mutex_);
    std::vector<int> values;
    for (const BatchReport& batch : batches_) values.push_back(batch.*field);
    return values;
  }

  std::atomic<int> losses = 0;

 private:
  std::mutex mutex_;
  std::vector<BatchReport> batches_;
};

// The inodes of the tensor regions that a process has mapped.
std::set<std::string> MappedRegions(int pid) {
  std::set<std::string> inodes;
  std::ifstream maps("/proc/" + std::to_string(pid) + "/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:sennit-tensor") == std::string::npos) continue;
    std::istringstream fields(line);
    std::string inode;
    for (int field = 0; field < 5; ++field) fields >> inode;
    inodes.insert(inode);
  }
  return inodes;
}

class SchedulerTest : public testing::Test {
 protected:
  using Answer = std::future<absl::StatusOr<InferResult>>;

  absl::StatusOr<std::shared_ptr<Model>> TryLoad(const Graph& graph, int partitions = 0) {
    if (!scheduler_) {
      SENNIT_ASSIGN_OR_RETURN(scheduler_, Scheduler::Start(options_));
    }
    return scheduler_->Load(Save(graph, folder_.path() / "model.onnx"),
                            {.name = "m", .partitions = partitions});
  }
  std::shared_ptr<Model> Load(const Graph& graph, int partitions = 0) {
    return TryLoad(graph, partitions).value();
  }
  // Gives minus its input.
  std::shared_ptr<Model> LoadNegation(int partitions = 0) {
    return Load(Chain({"Neg", "Floor", "Ceil"}), partitions);
  }

  static bool Negates(Model& model, int64_t rows, float value) {
    const absl::StatusOr<InferResult> result = model.InferAndWait({{Rows(rows, value)}});
    EXPECT_EQ(result.status(), absl::OkStatus());
    return result.ok() && result->outputs.at(0) == Rows(rows, -value);
  }
  // A second answer would throw.
  static Answer Send(Model& model, float value) {
    const auto promise = std::make_shared<std::promise<absl::StatusOr<InferResult>>>();
    model.Infer({{Rows(1, value)}}, [promise](const auto& result) { promise->set_value(result); });
    return promise->get_future();
  }
  void KillWorker(size_t id) const {
    const int pid = scheduler_->workers().at(id).pid;
    if (pid > 0) kill(pid, SIGKILL);
  }

  Switches switches_;
  ScratchFolder folder_;
  Recorder recorder_;
  SchedulerOptions options_{.workers = 2,
                            .threads = 2,
                            .backends = {"faulty"},
                            .prepare = {.cache_dir = folder_.path() / "cache"},
                            .observer = &recorder_};
  std::unique_ptr<Scheduler> scheduler_;
};

TEST_F(SchedulerTest, RunsOneModelAcrossTwoProcesses) {
  const auto model = LoadNegation(2);
  EXPECT_TRUE(Negates(*model, 1, 3));
  EXPECT_THAT(recorder_.Each(&BatchReport::worker), ElementsAre(0, 1));
  for (const int64_t rows : {0, 256, 257, 1 << 20, 5}) EXPECT_TRUE(Negates(*model, rows, 7));
  EXPECT_THAT(model->InferAndWait({{Tensor::Scalar(1.0F)}}),
              FailsWith(StatusCode::kInvalidArgument, "input 'x'"));

  for (const WorkerInfo& worker : scheduler_->workers()) {
    EXPECT_EQ(worker.state, WorkerState::kReady);
    EXPECT_NE(getpgid(worker.pid), getpgid(0));
    std::string command;
    std::getline(std::ifstream("/proc/" + std::to_string(worker.pid) + "/cmdline"), command);
    EXPECT_EQ(command, std::string("sennit\0worker\0", 14));
  }
}

TEST_F(SchedulerTest, MapsNothingNewInASteadyState) {
  const auto model = LoadNegation(2);
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(Negates(*model, 10'000, 1));
  for (const WorkerInfo& worker : scheduler_->workers()) {
    EXPECT_THAT(MappedRegions(worker.pid).size(), testing::AllOf(testing::Ge(2), testing::Le(6)));
  }

  Tensor input = scheduler_->AllocateTensor(DataType::kFloat32, {100'000, 4}).value();
  std::ranges::fill(input.elements<float>(), 2);
  const Tensor held = model->InferAndWait({{input}}).value().outputs[0];
  EXPECT_TRUE(Negates(*model, 100'000, 9));
  scheduler_.reset();
  EXPECT_TRUE(held == Rows(100'000, -2));
}

TEST_F(SchedulerTest, PassesMoreRegionsThanOneSystemCallTakes) {
  Graph graph;
  GraphWriter writer(graph);
  InferRequest request;
  for (int i = 0; i < 300; ++i) {
    const ValueId x = writer.Input("x" + std::to_string(i), DataType::kFloat32, Dims{300, 4});
    writer.Output("y" + std::to_string(i), writer.Add("Neg", {x}));
    request.inputs.push_back(Rows(300, static_cast<float>(i)));
  }
  const auto model = Load(graph);
  for (int round = 0; round < 3; ++round) {
    const std::vector<Tensor> outputs = model->InferAndWait(request).value().outputs;
    for (int i = 0; i < 300; ++i) ASSERT_TRUE(outputs[i] == Rows(300, -static_cast<float>(i)));
  }
}

TEST_F(SchedulerTest, ReturnsOutputsThatAreInputsOrConstants) {
  Graph graph = Chain({});
  GraphWriter writer(graph);
  writer.Output("weights", writer.Constant(Rows(1000, 5)));
  writer.Output("again", graph.inputs[0].value);
  const InferResult result = Load(graph, 2)->InferAndWait({{Rows(2000, 1)}}).value();
  EXPECT_TRUE(result.outputs == (std::vector{Rows(2000, 1), Rows(1000, 5), Rows(2000, 1)}));
}

TEST_F(SchedulerTest, SendsWhatOneBackendLacksToAnother) {
  options_.backends = {"partial", "reference"};
  const auto model = Load(Chain({"Neg", "Tanh", "Ceil"}));
  EXPECT_TRUE(Negates(*model, 2, -1));
  EXPECT_THAT(recorder_.Each(&BatchReport::worker), ElementsAre(0, 1, 0));
}

TEST_F(SchedulerTest, GrantsALoneRequestEveryCoreAndDividesThemUnderLoad) {
  options_.threads = 5;
  const auto model = LoadNegation();
  std::array answers = {Send(*model, kWaitForGate), Send(*model, 1), Send(*model, 2)};
  EXPECT_EQ(scheduler_->workers()[0].running + scheduler_->workers()[1].running, 1);
  Switches::Set("gate", true);
  for (Answer& answer : answers) EXPECT_TRUE(answer.get().ok());
  EXPECT_THAT(recorder_.Each(&BatchReport::threads), testing::UnorderedElementsAre(5, 3, 2));
}

TEST_F(SchedulerTest, StagesOverlapAcrossRequests) {
  const auto model = LoadNegation(2);
  std::array answers = {Send(*model, kWaitForGate), Send(*model, 1)};
  Switches::Set("gate", true);
  for (Answer& answer : answers) EXPECT_TRUE(answer.get().ok());
  // Cores are divided only among batches that run at once.
  EXPECT_THAT(recorder_.Each(&BatchReport::threads), ElementsAre(2, 1, 1, 2));
}

TEST_F(SchedulerTest, RefusesAtOnceWhenFullAndLoadsWhileABatchRuns) {
  options_.max_pending_requests = 2;
  auto model = LoadNegation();
  std::array answers = {Send(*model, kWaitForGate), Send(*model, 1)};
  EXPECT_THAT(Send(*model, 1).get(), FailsWith(StatusCode::kResourceExhausted, "is full"));
  EXPECT_EQ(model->pending_requests(), 2);
  // The requests keep the old model.
  model = LoadNegation();
  Switches::Set("gate", true);
  for (Answer& answer : answers) EXPECT_TRUE(answer.get().ok());
  EXPECT_TRUE(Negates(*model, 1, 1));
}

TEST_F(SchedulerTest, AWorkerLetsGoOfADroppedModel) {
  Graph graph = Chain({"Neg"});
  GraphWriter writer(graph);
  writer.Output("weights", writer.Constant(Rows(1000, 5)));
  auto model = Load(graph);
  const auto has_weights = [&] {
    std::string maps;
    std::getline(std::ifstream("/proc/" + std::to_string(scheduler_->workers()[0].pid) + "/maps"),
                 maps, '\0');
    return maps.find("graph.onnx.weights") != std::string::npos;
  };
  EXPECT_TRUE(has_weights());
  model.reset();
  EXPECT_TRUE(Eventually([&] { return !has_weights(); }));
}

TEST_F(SchedulerTest, KillsUnderLoadLoseNoRequest) {
  const std::array models = {LoadNegation(2), LoadNegation()};
  std::filesystem::remove_all(options_.prepare.cache_dir);
  std::filesystem::remove(folder_.path() / "model.onnx");
  std::atomic<int> answered = 0;
  std::vector<std::jthread> clients;
  for (int client = 0; client < 6; ++client) {
    clients.emplace_back([&, client](const std::stop_token& stop) {
      for (int i = 1; i < 1'000'000 && !stop.stop_requested(); ++i, ++answered) {
        ASSERT_TRUE(
            Negates(*models[client % 2], 1 + (i % 7 * 500), static_cast<float>(i * 6 + client)));
      }
    });
  }
  std::mt19937 random(1);
  for (int kills = 1; kills <= 16; ++kills) {
    const int goal = answered + static_cast<int>(random() % 30);
    const size_t victim = random() % 2;
    ASSERT_TRUE(
        Eventually([&] { return answered >= goal && scheduler_->workers()[victim].pid > 0; }));
    KillWorker(victim);
    ASSERT_TRUE(Eventually([&] { return recorder_.losses == kills; }));
  }
  clients.clear();
  EXPECT_TRUE(Eventually([&] { return models[0]->ready() && models[1]->ready(); }));
  EXPECT_EQ(scheduler_->workers()[0].restarts + scheduler_->workers()[1].restarts, 16);
}

TEST_F(SchedulerTest, ARequestThatCrashesWorkersFailsAlone) {
  const auto model = LoadNegation();
  std::array answers = {Send(*model, 1), Send(*model, kCrash), Send(*model, 2)};
  EXPECT_TRUE(answers[0].get().ok());
  EXPECT_THAT(answers[1].get(), FailsWith(StatusCode::kInternal, "2 times"));
  EXPECT_TRUE(answers[2].get().ok());
  EXPECT_EQ(recorder_.losses, 2);
  EXPECT_THAT(Send(*model, kGetKilled).get(), FailsWith(StatusCode::kInternal, "20 times"));
  EXPECT_TRUE(Negates(*model, 1, 1));
}

TEST_F(SchedulerTest, AModelThatCrashesWorkersFailsToLoad) {
  const auto model = LoadNegation();
  EXPECT_THAT(TryLoad(Chain({"Abs"})), FailsWith(StatusCode::kInternal, "SIGABRT"));
  EXPECT_EQ(recorder_.losses, 4);
  EXPECT_TRUE(Negates(*model, 1, 1));
}

TEST_F(SchedulerTest, RequestsDoNotWaitForEverForAWorkerThatCannotStart) {
  options_.workers = 1;
  Switches::Set("broken", true);
  EXPECT_THAT(Scheduler::Start(options_), FailsWith(StatusCode::kInvalidArgument, "is broken"));
  Switches::Set("broken", false);
  const auto model = LoadNegation();

  Switches::Set("broken", true);
  KillWorker(0);
  EXPECT_THAT(Send(*model, 1).get(), FailsWith(StatusCode::kUnavailable, "is broken"));
  EXPECT_FALSE(model->ready() || scheduler_->ready());
  Switches::Set("broken", false);
  ASSERT_TRUE(Eventually([&] { return model->ready() && scheduler_->ready(); }));
  EXPECT_TRUE(Negates(*model, 1, 1));
}

TEST_F(SchedulerTest, ShutdownFinishesAcceptedRequests) {
  const auto model = LoadNegation(2);
  const int pid = scheduler_->workers()[0].pid;
  std::array answers = {Send(*model, kWaitForGate), Send(*model, 1)};
  std::thread shutdown([&] { scheduler_->Shutdown(std::chrono::minutes(1)); });
  EXPECT_TRUE(Eventually([&] { return !scheduler_->ready(); }));
  EXPECT_THAT(Send(*model, 1).get(), FailsWith(StatusCode::kUnavailable, "shutting down"));
  Switches::Set("gate", true);
  shutdown.join();
  for (Answer& answer : answers) EXPECT_TRUE(answer.get().ok());
  EXPECT_EQ(kill(pid, 0), -1);
  EXPECT_EQ(recorder_.losses, 0);
}

TEST_F(SchedulerTest, ShutdownFailsWhatOutlastsItsGrace) {
  const auto model = LoadNegation();
  std::array answers = {Send(*model, kWaitForGate), Send(*model, 1)};
  scheduler_.reset();
  for (Answer& answer : answers) {
    // The second may slip through on the other worker while the first is being ended.
    EXPECT_EQ(answer.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  }
  EXPECT_THAT(answers[0].get(), FailsWith(StatusCode::kUnavailable, "shutting down"));
}

TEST_F(SchedulerTest, ABusyWorkerDoesNotOutliveItsFrontEnd) {
  // The orphan becomes this process's child, so that its exit can be seen.
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  options_.workers = 1;
  const pid_t front_end = fork();
  if (front_end == 0) {
    const auto model = LoadNegation();
    Send(*model, kWaitForGate);
    Eventually([] { return Switches::IsOn("waiting"); });
    std::raise(SIGKILL);
  }
  ASSERT_EQ(waitpid(front_end, nullptr, 0), front_end);
  int status = -1;
  EXPECT_GT(wait(&status), 0);
  // It sees its socket close, unless the signal comes first.
  EXPECT_THAT(status, testing::AnyOf(0, SIGKILL));
  EXPECT_TRUE(Switches::IsOn("waiting"));
}

TEST_F(SchedulerTest, InProcessWorkersReportEachStep) {
  Strings steps;
  options_.backends = {"reference"};
  options_.make_transport =
      InProcessWorkers([&](const StepReport& step) { steps.push_back(NodeName(step.node)); });
  EXPECT_TRUE(Negates(*LoadNegation(2), 3, 4));
  EXPECT_THAT(steps, ElementsAre("Neg0", "Floor1", "Ceil2"));
  EXPECT_EQ(scheduler_->workers()[0].pid, getpid());
}

TEST(Cores, StayWithinTheAffinity) {
  const std::jthread confined([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(AvailableCores(), 1);
  });
}

TEST(Cores, LittleOnesCountOnlyWhereNoBigOneIsAllowed) {
  const ScratchFolder root;
  const std::vector<int> all = {0, 1, 2, 3, 4};
  EXPECT_EQ(CountBigCores(all, root.path()), 5);
  for (int core = 0; const int capacity : {414, 414, 414, 870, 1024}) {
    const std::filesystem::path folder = root.path() / ("cpu" + std::to_string(core++));
    create_directories(folder);
    std::ofstream(folder / "cpu_capacity") << capacity << "\n";
  }
  EXPECT_EQ(CountBigCores(all, root.path()), 2);
  EXPECT_EQ(CountBigCores(std::span(all).first(3), root.path()), 3);
}

TEST(Cores, TheQuotaIsTheTightestOnTheWayUp) {
  const ScratchFolder root;
  const auto write = [&](const std::string& file, const char* text) {
    create_directories((root.path() / file).parent_path());
    std::ofstream(root.path() / file) << text;
    return root.path() / file;
  };
  write("pod/box/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupQuota(write("v2", "0::/pod/box\n"), root.path()), std::nullopt);
  write("pod/cpu.max", "250000 100000\n");
  write("cpu.max", "800000 100000\n");
  EXPECT_EQ(CgroupQuota(root.path() / "v2", root.path()), 2.5);
  write("cpu/cpu.cfs_quota_us", "50000\n");
  write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CgroupQuota(write("v1", "5:cpuset:/a\n4:cpu,cpuacct:/docker/b\n"), root.path()), 0.5);
}

}  // namespace
}  // namespace sennit::test

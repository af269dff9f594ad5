// What runs together and what runs first, seen behind a request that holds every core.
#include <future>
#include <thread>

#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

class DispatchTest : public testing::Test, public Observer {
 protected:
  using Answer = std::future<absl::StatusOr<InferResult>>;

  void OnBatchDone(const BatchReport& batch) override {
    batch_sizes_.push_back(batch.requests);
    batch_rows_.push_back(batch.rows);
    batch_workers_.push_back(batch.worker);
  }

  std::shared_ptr<Model> Load(const ModelOptions& options = {},
                              const Graph& graph = Chain({"Neg", "Floor", "Ceil"})) {
    if (!scheduler_) scheduler_ = Scheduler::Start(options_).value();
    return scheduler_->Load(Save(graph, folder_.path() / "model.onnx"), options).value();
  }
  // The order of answers is that of their labels in `answered_`.
  Answer Send(Model& model, InferRequest request, char label = '.') {
    const auto promise = std::make_shared<std::promise<absl::StatusOr<InferResult>>>();
    model.Infer(std::move(request), [this, promise, label](auto result) {
      {
        const std::lock_guard lock(mutex_);
        answered_ += label;
      }
      promise->set_value(std::move(result));
    });
    return promise->get_future();
  }
  Answer Block(Model& model) { return Send(model, {{Rows(1, kWaitForGate)}}); }
  static void Finish(std::vector<Answer>& answers) {
    Switches::Set("gate", true);
    for (Answer& answer : answers) EXPECT_EQ(answer.get().status(), absl::OkStatus());
  }

  Switches switches_;
  ScratchFolder folder_;
  std::mutex mutex_;
  std::string answered_;
  std::vector<int> batch_sizes_;
  std::vector<int64_t> batch_rows_;
  std::vector<int> batch_workers_;
  SchedulerOptions options_{.workers = 1,
                            .threads = 1,
                            .backends = {"faulty"},
                            .prepare = {.cache_dir = folder_.path() / "cache"},
                            .observer = this};
  std::unique_ptr<Scheduler> scheduler_;
};

TEST_F(DispatchTest, NamesTheFirstNodeThatPreventsBatching) {
  EXPECT_EQ(Load()->batching_obstacle(), "");
  EXPECT_EQ(Load({}, Chain({"Neg", "ReduceSum", "ReduceMax"}))->batching_obstacle(),
            "node 'ReduceSum1' (ReduceSum) may mix rows");
  EXPECT_EQ(Load({}, Chain({"Shape", "Neg"}))->batching_obstacle(),
            "node 'Neg1' (Neg) uses the batch size as a value");
}

TEST_F(DispatchTest, DividesWhatWaitsAmongIdleReplicas) {
  options_.workers = options_.threads = 2;
  const auto model = Load();
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  for (int i = 0; i < 8; ++i) answers.push_back(Send(*model, {{Rows(1, 1)}}));
  Finish(answers);
  EXPECT_THAT(batch_sizes_, testing::ElementsAre(1, 4, 4));
}

TEST_F(DispatchTest, KeepsToTheBatchLimit) {
  const auto model = Load({.max_batch_size = 4});
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  for (const int rows : {3, 2, 1, 9}) answers.push_back(Send(*model, {{Rows(rows, 1)}}));
  Finish(answers);
  EXPECT_THAT(batch_sizes_, testing::ElementsAre(1, 2, 1, 1, 1, 1));
}

TEST_F(DispatchTest, TheMatesOfARequestThatCrashesWorkersSucceed) {
  const auto model = Load();
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  Answer culprit = Send(*model, {{Rows(1, kCrash)}});
  for (int i = 0; i < 3; ++i) answers.push_back(Send(*model, {{Rows(1, 1)}}));
  Finish(answers);
  EXPECT_THAT(culprit.get(), FailsWith(absl::StatusCode::kInternal, "2 times"));
  // Once with its mates, and twice alone.
  EXPECT_TRUE(Eventually([&] { return scheduler_->workers()[0].restarts == 3; }));
  EXPECT_THAT(batch_sizes_, testing::ElementsAre(1, 1, 1, 1));
}

TEST_F(DispatchTest, PriorityOneGoesFirstAndZeroLast) {
  const auto model = Load();
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  for (const char label : std::string("03120")) {
    const auto priority = static_cast<uint64_t>(label - '0');
    answers.push_back(Send(*model, {.inputs = {Rows(1, 1)}, .priority = priority}, label));
  }
  Finish(answers);
  EXPECT_EQ(answered_, ".12300");
}

TEST_F(DispatchTest, ABusyModelDoesNotStarveAnother) {
  const auto busy = Load({.max_batch_size = 1});
  const auto quiet = Load();
  std::vector<Answer> answers;
  answers.push_back(Block(*busy));
  for (int i = 0; i < 4; ++i) {
    answers.push_back(Send(*busy, {.inputs = {Rows(1, 1)}, .priority = 1}, 'b'));
  }
  answers.push_back(Send(*quiet, {{Rows(1, 1)}}, 'q'));
  Finish(answers);
  EXPECT_EQ(answered_, ".qbbbb");
}

TEST_F(DispatchTest, BoundsTheQueueInBytesAndCancellingFreesIt) {
  options_.max_pending_bytes = 1000;
  const auto model = Load();
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  std::stop_source cancel;
  Answer large = Send(*model, {.inputs = {Rows(50, 1)}, .cancel = cancel.get_token()});
  EXPECT_THAT(Send(*model, {{Rows(50, 1)}}).get(),
              FailsWith(absl::StatusCode::kResourceExhausted, "816 bytes"));
  cancel.request_stop();
  EXPECT_TRUE(absl::IsCancelled(large.get().status()));
  Answer late = Send(*model, {.inputs = {Rows(1, 1)}, .cancel = cancel.get_token()});
  EXPECT_TRUE(absl::IsCancelled(late.get().status()));
  answers.push_back(Send(*model, {{Rows(50, 1)}}));
  Finish(answers);
  EXPECT_TRUE(Send(*model, {{Rows(500, 1)}}).get().ok());
  EXPECT_THAT(batch_sizes_, testing::ElementsAre(1, 1, 1));
}

TEST_F(DispatchTest, ATimeoutLimitsWaitingAndNotRunning) {
  const auto model = Load();
  const auto within = [&](float value, std::chrono::microseconds timeout) {
    return Send(*model, {.inputs = {Rows(1, value)}, .queue_timeout = timeout});
  };
  std::vector<Answer> answers;
  answers.push_back(within(kWaitForGate, std::chrono::microseconds(1)));
  answers.push_back(within(1, std::chrono::microseconds::max()));
  EXPECT_THAT(within(1, std::chrono::milliseconds(20)).get(),
              FailsWith(absl::StatusCode::kUnavailable, "timeout expired"));
  EXPECT_EQ(model->pending_requests(), 2);
  Finish(answers);
}

TEST_F(DispatchTest, ADelayHoldsRequestsUntilTheirBatchIsFull) {
  options_.workers = options_.threads = 2;
  const auto model = Load({.max_batch_size = 4, .queue = {.max_delay = std::chrono::hours(1)}});
  std::vector<Answer> answers;
  for (const int rows : {1, 2, 1, 3, 2}) answers.push_back(Send(*model, {{Rows(rows, 1)}}));
  EXPECT_EQ(answers[0].get()->runs.at(0).rows, 4);
  EXPECT_TRUE(answers[1].get()->runs.empty());
  // The next could not join it.
  EXPECT_EQ(answers[3].get()->runs.at(0).rows, 3);
  EXPECT_EQ(answers[4].wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  scheduler_->Shutdown(std::chrono::minutes(1));
  EXPECT_EQ(answers[4].get()->runs.at(0).rows, 2);
}

TEST_F(DispatchTest, ALoneRequestRunsOnceItsDelayIsOver) {
  constexpr std::chrono::milliseconds kDelay{30};
  const auto model = Load({.queue = {.max_delay = kDelay}});
  EXPECT_GE(Send(*model, {{Rows(1, 1)}}).get()->timings.queue, kDelay);
}

TEST_F(DispatchTest, TakesTheLargestPreferredSizeThatWaits) {
  const auto model = Load({.max_batch_size = 8, .queue = {.preferred_rows = {2, 4}}});
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  for (int i = 0; i < 7; ++i) answers.push_back(Send(*model, {{Rows(1, 1)}}));
  Finish(answers);
  EXPECT_THAT(batch_rows_, testing::ElementsAre(1, 4, 2, 1));
}

TEST_F(DispatchTest, EachPriorityLevelHasItsOwnQueue) {
  const auto model = Load(
      {.queue = {.priority_levels = 3, .default_priority = 2, .policies = {{2, {.max_size = 2}}}}});
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  for (const char label : std::string("3091")) {
    const auto priority = static_cast<uint64_t>(label - '0');
    answers.push_back(Send(*model, {.inputs = {Rows(1, 1)}, .priority = priority}, label));
  }
  EXPECT_THAT(Send(*model, {.inputs = {Rows(1, 1)}, .priority = 2}, '!').get(),
              FailsWith(absl::StatusCode::kUnavailable, "max_queue_size is 2"));
  Finish(answers);
  EXPECT_EQ(answered_, "!.1093");
}

TEST_F(DispatchTest, ALateRequestFailsOrFallsBehindByItsPolicy) {
  const auto model = Load({.queue = {.default_policy = {.timeout = std::chrono::milliseconds(20)},
                                     .policies = {{1, {.keep_late = true}}}}});
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  answers.push_back(Send(
      *model,
      {.inputs = {Rows(1, 1)}, .priority = 1, .queue_timeout = std::chrono::microseconds(1)}, 'b'));
  answers.push_back(Send(*model, {.inputs = {Rows(1, 1)}, .priority = 1}, 'a'));
  EXPECT_THAT(Send(*model, {{Rows(1, 1)}}, '!').get(),
              FailsWith(absl::StatusCode::kUnavailable, "timeout expired"));
  Finish(answers);
  EXPECT_EQ(answered_, "!.ab");
}

TEST_F(DispatchTest, APromiseDoesNotCoverAnOutputOfFixedSize) {
  const auto model =
      Load({.queue = {.promises_independent_rows = true}}, Chain({"Neg", "ReduceSum"}));
  EXPECT_THAT(model->batching_obstacle(), testing::HasSubstr("may mix rows"));
}

TEST_F(DispatchTest, AWarmUpReachesEachReplicaWithNoDelay) {
  options_.workers = 3;
  const auto model = Load({.queue = {.max_delay = std::chrono::hours(1)}});
  for (const size_t replica : {2, 0, 4}) {
    EXPECT_TRUE(Send(*model, {.inputs = {Rows(1, 1)}, .replica = replica}).get().ok());
  }
  EXPECT_THAT(batch_workers_, testing::ElementsAre(2, 0, 1));
}

TEST_F(DispatchTest, AFollowUpIsLetInOnlyDuringAShutdownsGrace) {
  const auto model = Load();
  std::vector<Answer> answers;
  answers.push_back(Block(*model));
  std::jthread shutdown([&] { scheduler_->Shutdown(std::chrono::minutes(1)); });
  EXPECT_TRUE(Eventually([&] { return !scheduler_->ready(); }));
  const InferRequest follow_up{.inputs = {Rows(1, 1)}, .follow_up = true};
  answers.push_back(Send(*model, follow_up));
  EXPECT_TRUE(absl::IsUnavailable(Send(*model, {{Rows(1, 1)}}).get().status()));
  Finish(answers);
  shutdown.join();
  EXPECT_TRUE(absl::IsUnavailable(Send(*model, follow_up).get().status()));
}

TEST_F(DispatchTest, ReportsWhatItsPoolsHold) {
  const auto model = Load({}, Chain({"Neg", "Softmax", "Softmax"}));
  absl::StatusOr<Tensor> tensor = scheduler_->AllocateTensor(DataType::kFloat32, {1 << 16});
  const size_t busy = scheduler_->shared_memory().busy_bytes;
  EXPECT_GE(busy, tensor->bytes().size());
  tensor = Tensor();
  EXPECT_EQ(scheduler_->shared_memory().busy_bytes, 0);
  EXPECT_EQ(scheduler_->shared_memory().idle_bytes, busy);
  EXPECT_TRUE(Send(*model, {{Rows(100, 1)}}).get().ok());
  EXPECT_GT(scheduler_->workers()[0].pooled_bytes, 0);
}

}  // namespace
}  // namespace sennit::test

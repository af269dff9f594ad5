// The remote transport against a listener on loopback, with a real worker process behind it.
#include <fcntl.h>

#include <fstream>
#include <future>
#include <map>
#include <numeric>

#include "scheduler/transport/excerpt.h"
#include "scheduler/transport/link.h"
#include "scheduler/transport/remote_transport.h"
#include "scheduler/worker/excerpt_cache.h"
#include "scheduler/worker/listener.h"
#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

// A transport, and the thread that serves it.
class FrontEnd {
 public:
  explicit FrontEnd(const std::string& address)
      : transport(MakeRemoteTransport(
            {.address = address, .heartbeat_interval = std::chrono::seconds(2)})),
        identity(transport->Start({}, {}).value()),
        thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

  absl::Status Send(BatchId batch, Tensor input, PartitionId partition = 1) const {
    return transport->Run({.batch = batch, .partition = partition, .inputs = {std::move(input)}});
  }
  absl::StatusOr<Tensor> Await(BatchId batch) {
    const absl::StatusOr<RunOutput> answer = Promise(batch).get_future().get();
    if (!answer.ok()) return answer.status();
    return answer->outputs.at(0);
  }
  absl::StatusOr<Tensor> Infer(Tensor input, PartitionId partition = 1) {
    SENNIT_RETURN_IF_ERROR(Send(++last_batch_, std::move(input), partition));
    return Await(last_batch_);
  }
  WorkerLoss AwaitLoss() { return loss_.get_future().get(); }

  const std::unique_ptr<Transport> transport;
  const WorkerIdentity identity;

 private:
  using Answer = std::promise<absl::StatusOr<RunOutput>>;

  void Serve(const std::stop_token& stop) {
    const auto keep = [&](BatchId batch, absl::StatusOr<RunOutput> answer) {
      Promise(batch).set_value(std::move(answer));
    };
    loss_.set_value(transport->Serve(keep, stop));
  }
  Answer& Promise(BatchId batch) {
    const std::lock_guard lock(mutex_);
    return answers_[batch];
  }

  BatchId last_batch_ = 1000;
  std::mutex mutex_;
  std::map<BatchId, Answer> answers_;
  std::promise<WorkerLoss> loss_;
  std::jthread thread_;
};

class RemoteTest : public testing::Test {
 protected:
  RemoteTest()
      : listener_(Listener::Start({.address = "127.0.0.1:0",
                                   .backend = "faulty",
                                   .threads = 2,
                                   .cache_dir = folder_.path() / "worker"})
                      .value()),
        address_(listener_->address()) {}

  FrontEnd Connect() const { return FrontEnd(address_); }

  absl::Status Load(const FrontEnd& front, const std::string& op_type, PartitionId id = 1) const {
    const PreparedModel model = Prepared(Chain({op_type}));
    return front.transport->Load(id, model, Whole(model)).status();
  }

  static bool IsHeld() { return Switches::IsOn("waiting"); }

  Switches switches_;
  ScratchFolder folder_;
  std::unique_ptr<Listener> listener_;
  const std::string address_;
};

TEST_F(RemoteTest, CarriesTensorsOfEverySizeAroundAChunk) {
  FrontEnd front = Connect();
  EXPECT_EQ(front.identity.backend, "faulty");
  EXPECT_EQ(front.identity.threads, 2);
  ASSERT_EQ(Load(front, "Relu"), absl::OkStatus());
  constexpr int64_t kChunkRows = kChunkBytes / 16;
  for (const int64_t rows :
       Shape{0, 1, 256, 257, kChunkRows - 1, kChunkRows, kChunkRows + 1, 5 * kChunkRows}) {
    std::vector<float> elements(rows * 4);
    std::iota(elements.begin(), elements.end(), 1.0F);
    const Tensor input = Tensor::Of({rows, 4}, elements);
    EXPECT_TRUE(front.Infer(input).value() == input) << rows;
  }
}

TEST_F(RemoteTest, FrontEndsHaveTheirOwnIds) {
  FrontEnd first = Connect();
  FrontEnd second = Connect();
  ASSERT_EQ(Load(first, "Neg"), absl::OkStatus());
  ASSERT_EQ(Load(second, "Relu"), absl::OkStatus());
  EXPECT_EQ(first.Infer(Rows(1, 3)).value(), Rows(1, -3));
  EXPECT_EQ(second.Infer(Rows(1, 3)).value(), Rows(1, 3));
}

TEST_F(RemoteTest, AnIdenticalPartitionIsLoadedOnceAndKeptForItsLastUser) {
  FrontEnd first = Connect();
  FrontEnd second = Connect();
  ASSERT_EQ(Load(first, "Neg"), absl::OkStatus());
  // Only a load that reaches the backend would turn this off.
  Switches::Set("freeze load", true);
  ASSERT_EQ(Load(second, "Neg", 7), absl::OkStatus());
  EXPECT_TRUE(Switches::IsOn("freeze load"));
  ASSERT_EQ(first.transport->Unload(1), absl::OkStatus());
  EXPECT_THAT(first.Infer(Rows(1, 3)), FailsWith(absl::StatusCode::kInternal, "lacks"));
  EXPECT_EQ(second.Infer(Rows(1, 3), 7).value(), Rows(1, -3));
}

TEST_F(RemoteTest, ACrashIsBlamedOnlyOnTheFrontEndWhoseBatchRan) {
  FrontEnd guilty = Connect();
  FrontEnd innocent = Connect();
  ASSERT_EQ(Load(guilty, "Neg"), absl::OkStatus());
  ASSERT_EQ(guilty.Send(1, Rows(1, kCrash)), absl::OkStatus());
  const WorkerLoss loss = guilty.AwaitLoss();
  EXPECT_TRUE(loss.faulted);
  EXPECT_THAT(std::string(loss.cause.message()), testing::HasSubstr("SIGABRT"));
  EXPECT_FALSE(innocent.AwaitLoss().faulted);

  ASSERT_TRUE(Eventually([&] {
    FrontEnd again = Connect();
    return Load(again, "Neg").ok() && again.Infer(Rows(1, 3)).value() == Rows(1, -3);
  }));
}

TEST_F(RemoteTest, ACrashWhileLoadingIsAFault) {
  FrontEnd front = Connect();
  EXPECT_TRUE(absl::IsUnavailable(Load(front, "Abs")));
  EXPECT_TRUE(front.AwaitLoss().faulted);
}

TEST_F(RemoteTest, ALoadStallsNoBatch) {
  FrontEnd front = Connect();
  ASSERT_EQ(Load(front, "Neg"), absl::OkStatus());
  Switches::Set("hold load", true);
  auto loaded = std::async(std::launch::async, [&] { return Load(front, "Relu", 2); });
  ASSERT_TRUE(Eventually(IsHeld));
  EXPECT_EQ(front.Infer(Rows(1, 3)).value(), Rows(1, -3));
  EXPECT_TRUE(IsHeld());
  Switches::Set("gate", true);
  EXPECT_EQ(loaded.get(), absl::OkStatus());
}

TEST_F(RemoteTest, DrainingAnswersWhatWasAcceptedAndRefusesTheRest) {
  FrontEnd front = Connect();
  ASSERT_EQ(Load(front, "Neg"), absl::OkStatus());
  ASSERT_EQ(front.Send(1, Rows(1, kWaitForGate)), absl::OkStatus());
  ASSERT_TRUE(Eventually(IsHeld));
  const std::jthread draining([&] { listener_.reset(); });
  BatchId batch = 1;
  EXPECT_TRUE(Eventually([&] { return absl::IsUnavailable(front.Send(++batch, Rows(1, 3))); }));
  EXPECT_THAT(MakeRemoteTransport({.address = address_})->Start({}, {}),
              FailsWith(absl::StatusCode::kUnavailable, "draining"));
  Switches::Set("gate", true);
  EXPECT_EQ(front.Await(1).value(), Rows(1, -kWaitForGate));
  EXPECT_TRUE(front.AwaitLoss().drained);
}

TEST_F(RemoteTest, ABadInputIsRefusedAndTheSessionGoesOn) {
  FrontEnd front = Connect();
  ASSERT_EQ(Load(front, "Neg"), absl::OkStatus());
  EXPECT_TRUE(absl::IsInvalidArgument(front.Infer(Tensor::Vector<int32_t>({1})).status()));
  EXPECT_EQ(front.Infer(Rows(1, 3)).value(), Rows(1, -3));
}

TEST_F(RemoteTest, NobodyListeningIsUnavailable) {
  listener_.reset();
  EXPECT_TRUE(
      absl::IsUnavailable(MakeRemoteTransport({.address = address_})->Start({}, {}).status()));
}

class ExcerptCacheTest : public testing::Test {
 protected:
  static constexpr size_t kSize = size_t{1} << 20;

  // The second half of a file that is all `letter`.
  wire::Excerpt HalfOf(char letter) const {
    const std::filesystem::path path = folder_.path() / "source";
    std::ofstream(path) << std::string(2 * kSize, letter);
    wire::Excerpt excerpt;
    excerpt.set_file_size(2 * kSize);
    excerpt.add_ranges()->set_offset(kSize);
    excerpt.mutable_ranges(0)->set_size(kSize);
    const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    excerpt.set_digest(DigestExcerpt(file, excerpt).value());
    return excerpt;
  }

  absl::StatusOr<FileDescriptor> Store(const wire::Excerpt& excerpt, char letter) const {
    const std::string chunk(kSize / 4, letter);
    return cache_.Store(excerpt, [&]() -> absl::StatusOr<std::string_view> { return chunk; });
  }

  ScratchFolder folder_;
  ExcerptCache cache_{folder_.path() / "cache", 5 * kSize / 2};
};

TEST_F(ExcerptCacheTest, KeepsNothingThatDoesNotMatchItsDigest) {
  EXPECT_THAT(Store(HalfOf('a'), 'b'), FailsWith(absl::StatusCode::kDataLoss, "digest"));
  EXPECT_TRUE(is_empty(folder_.path() / "cache"));
}

TEST_F(ExcerptCacheTest, DropsTheLeastRecentlyUsed) {
  for (const char letter : {'a', 'b'}) ASSERT_TRUE(Store(HalfOf(letter), letter).ok());
  for (const auto& entry : std::filesystem::directory_iterator(folder_.path() / "cache")) {
    last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
  }
  ASSERT_TRUE(cache_.Find(HalfOf('a')));
  ASSERT_TRUE(Store(HalfOf('c'), 'c').ok());
  EXPECT_TRUE(cache_.Find(HalfOf('a')));
  EXPECT_FALSE(cache_.Find(HalfOf('b')));
  EXPECT_TRUE(cache_.Find(HalfOf('c')));
}

TEST_F(ExcerptCacheTest, ChecksDigestsAndRanges) {
  const wire::Excerpt good = HalfOf('a');
  EXPECT_EQ(CheckExcerpt(good), absl::OkStatus());
  std::vector<wire::Excerpt> bad(4, good);
  bad[0].mutable_digest()->replace(0, 3, "../");
  bad[1].mutable_ranges(0)->set_size(kSize + 1);
  bad[2].mutable_ranges(0)->set_offset(UINT64_MAX);
  bad[3].add_ranges()->set_size(1);
  for (const wire::Excerpt& excerpt : bad) {
    EXPECT_TRUE(absl::IsInvalidArgument(CheckExcerpt(excerpt)));
  }
}

}  // namespace
}  // namespace sennit::test

// Which requests run when not all can be answered in time. A row takes an hour here, so the test's
// own speed does not matter.
#include "scheduler/dispatch/waiting_line.h"

#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

class WaitingLineTest : public testing::Test {
 protected:
  static constexpr int kNoDeadline = 0;

  WaitingLineTest() { line_.NoteRun(std::array{Make(kNoDeadline)}, std::chrono::hours(1)); }

  Piece Make(int hours_left, uint64_t priority = 0, std::stop_token cancel = {}) {
    InferRequest request{.inputs = {Rows(1, 1)}, .priority = priority, .cancel = std::move(cancel)};
    if (hours_left != kNoDeadline) request.needed_by = start_ + std::chrono::hours(hours_left);
    return {.ticket = std::make_shared<Ticket>(model_, std::move(request), nullptr), .rows = 1};
  }
  void Add(const std::vector<int>& hours_left) {
    for (const int hours : hours_left) line_.Add(Make(hours));
  }
  void GiveOneUp() {
    std::stop_source cancel;
    const Piece piece = Make(1, 0, cancel.get_token());
    line_.Add(piece);
    cancel.request_stop();
    line_.Remove(*piece.ticket);
  }
  // The hours that each of its requests has left.
  std::vector<int> NextBatch() {
    std::vector<int> hours_left;
    for (const Piece& piece : line_.TakeBatch(1, /*for_device=*/false)) {
      const auto left = piece.ticket->needed_by().value_or(start_) - start_;
      hours_left.push_back(static_cast<int>(left / std::chrono::hours(1)));
    }
    return hours_left;
  }

  const Ticket::Clock::time_point start_ = Ticket::Clock::now();
  const std::shared_ptr<const QueuedModel> model_ = std::make_shared<QueuedModel>(
      QueuedModel{.batching = Batching::For(Chain({"Neg"}), {.max_batch_size = 4}, 1)});
  WaitingLine line_;
};

TEST_F(WaitingLineTest, KeepsItsOrderUntilACallerGivesUp) {
  Add({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  EXPECT_EQ(NextBatch(), (std::vector{1, 2, 3, 4}));
  GiveOneUp();
  EXPECT_EQ(NextBatch(), (std::vector{7, 8, 9, 10}));
}

TEST_F(WaitingLineTest, ShrinksABatchThatNobodyHasTimeFor) {
  Add({1, 2, 4, 5, 5});
  GiveOneUp();
  EXPECT_EQ(NextBatch(), (std::vector{4, 5}));
}

TEST_F(WaitingLineTest, RunsTheHopelessLastAndThenForgetsTheOverload) {
  Add({1, kNoDeadline});
  GiveOneUp();
  EXPECT_EQ(NextBatch(), std::vector{kNoDeadline});
  EXPECT_EQ(NextBatch(), std::vector{1});
  Add({1, 9});
  EXPECT_EQ(NextBatch(), (std::vector{1, 9}));
}

TEST_F(WaitingLineTest, NobodyGivesWayToALesserPriority) {
  line_.Add(Make(1, 1));
  line_.Add(Make(9, 2));
  GiveOneUp();
  EXPECT_EQ(NextBatch(), std::vector{1});
}

}  // namespace
}  // namespace sennit::test

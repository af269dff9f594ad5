// A link whose other end is a script.
#include "scheduler/transport/link.h"

#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

// A stream and its context. After its frames it is silent until it is cancelled.
class ScriptedPeer {
 public:
  explicit ScriptedPeer(std::deque<wire::Frame> frames = {}) : frames_(std::move(frames)) {}

  bool Read(wire::Frame* frame) {
    if (frames_.empty()) cancelled.wait(false);
    if (cancelled) return false;
    *frame = std::move(frames_.front());
    frames_.pop_front();
    return true;
  }
  bool Write(const wire::Frame& /*frame*/) {
    ++writes;
    return !cancelled;
  }
  void TryCancel() {
    cancelled = true;
    cancelled.notify_all();
  }

  std::atomic<bool> cancelled = false;
  std::atomic<int> writes = 0;

 private:
  std::deque<wire::Frame> frames_;
};

// Announces one FP32 element as `size` bytes, and carries `sent` bytes.
wire::Frame BatchFrame(uint64_t size, size_t sent) {
  wire::Frame frame;
  frame.mutable_batch();
  frame.add_tensors()->set_type(static_cast<int>(DataType::kFloat32));
  frame.mutable_tensors(0)->set_size(size);
  frame.set_data(std::string(sent, '\0'));
  return frame;
}

absl::StatusOr<std::vector<Tensor>> NextTensors(Link& link) {
  wire::Frame frame;
  SENNIT_RETURN_IF_ERROR(link.Receive(frame));
  return link.ReceiveTensors(frame, Buffer::Allocate, /*limit=*/16);
}

TEST(LinkTest, SilenceCountsOnlyWhileItListens) {
  ScriptedPeer peer;
  Link link(peer, peer, std::chrono::milliseconds(1));
  ASSERT_TRUE(Eventually([&] { return peer.writes > 50 || peer.cancelled; }));
  EXPECT_FALSE(peer.cancelled);
  EXPECT_THAT(NextTensors(link), FailsWith(absl::StatusCode::kUnavailable, "silent for 0.01 s"));
}

TEST(LinkTest, GoesOnAfterATensorThatIsWrongOrTooLarge) {
  ScriptedPeer peer({BatchFrame(8, 8), BatchFrame(32, 32), BatchFrame(4, 4)});
  Link link(peer, peer, std::chrono::minutes(1));
  EXPECT_THAT(NextTensors(link), FailsWith(absl::StatusCode::kInvalidArgument, "expected 4 bytes"));
  EXPECT_THAT(NextTensors(link), FailsWith(absl::StatusCode::kResourceExhausted, "16 B"));
  EXPECT_THAT(NextTensors(link).value(), testing::ElementsAre(Tensor::Scalar(0.0F)));
}

TEST(LinkTest, HangsUpIfElementsAreMissingOrLeftOver) {
  for (const size_t sent : {3, 5}) {
    ScriptedPeer peer({BatchFrame(4, sent), BatchFrame(4, 4)});
    Link link(peer, peer, std::chrono::minutes(1));
    EXPECT_THAT(NextTensors(link), FailsWith(absl::StatusCode::kUnavailable, "the other end sent"));
    EXPECT_TRUE(peer.cancelled);
  }
}

}  // namespace
}  // namespace sennit::test

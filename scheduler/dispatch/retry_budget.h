// When to stop trying something again that was lost with its worker.
#pragma once

namespace sennit {

class RetryBudget {
 public:
  // A worker can fault for other reasons, so one strike proves nothing.
  static constexpr int kStrikes = 2;
  // Generous, because these are usually nobody's fault. But a killer that the kernel does not
  // count, such as a daemon that guards memory, must not be provoked for ever.
  static constexpr int kLosses = 20;

  // `strike`: the worker faulted while it was doing nothing else. Returns whether to try again.
  bool Spend(bool strike) {
    strikes_ += strike ? 1 : 0;
    ++losses_;
    return strikes_ < kStrikes && losses_ < kLosses;
  }

  int losses() const { return losses_; }

 private:
  int strikes_ = 0;
  int losses_ = 0;
};

}  // namespace sennit

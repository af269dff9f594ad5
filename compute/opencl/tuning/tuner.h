// Finds the fastest of a node's kernels by trying them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compute/opencl/tuning/winners.h"

namespace sennit::opencl {

struct Measurement {
  enum class Verdict : uint8_t { kCorrect, kWrong, kUnusable };

  std::string candidate;
  Verdict verdict = Verdict::kUnusable;
  // Only of a correct candidate.
  double seconds = 0;
  // Why it is wrong, or could not be built or run.
  std::string reason;
};

struct Contest {
  // See `ProblemOf`.
  std::string problem;
  double flops = 0;
  // How many nodes have posed the problem.
  int nodes = 0;
  // In the order in which the families proposed them.
  std::vector<Measurement> measurements;
  // Into `measurements`: the first that is correct, and the one to use. Empty if none could run.
  std::optional<size_t> favourite;
  std::optional<size_t> winner;
};

// Not thread-safe, as two contests at once would spoil each other's times.
class Tuner {
 public:
  // `on_contest` is told of each as it ends.
  explicit Tuner(std::function<void(const Contest&)> on_contest = nullptr)
      : on_contest_(std::move(on_contest)) {}

  // For `Settings::choose`. Holds a contest for each new problem that has several candidates. The
  // last candidate that builds, which is the most portable, says what the right output is.
  void Choose(Device& device, const KernelRequest& request, Candidates& candidates);

  // In the order in which they were held.
  const std::vector<Contest>& contests() const { return contests_; }
  const Winners& winners() const { return winners_; }
  // For the same problems, the correct candidates that were proposed first.
  Winners Favourites() const;

 private:
  std::function<void(const Contest&)> on_contest_;
  std::vector<Contest> contests_;
  Winners winners_;
};

}  // namespace sennit::opencl

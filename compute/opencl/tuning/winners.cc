#include "compute/opencl/tuning/winners.h"

#include <algorithm>

#include "compute/opencl/tuning/problem.h"

namespace sennit::opencl {

void PreferWinner(const Winners& winners, const KernelRequest& request, Candidates& candidates) {
  if (winners.empty() || candidates.size() < 2) return;
  const auto winner = winners.find(ProblemOf(request));
  if (winner == winners.end()) return;
  const auto found = std::ranges::find(candidates, winner->second, &Candidate::name);
  if (found != candidates.end()) std::rotate(candidates.begin(), found, found + 1);
}

}  // namespace sennit::opencl

#include "compute/opencl/tuning/tuner.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "compute/opencl/tuning/problem.h"
#include "compute/opencl/tuning/test_rig.h"

namespace sennit::opencl {
namespace {

using Verdict = Measurement::Verdict;

// As shares of an output's largest element. The first leaves room for Winograd's transforms, and
// the second for operands with 11 bits, or results with 8.
constexpr double kSingleDeviation = 1e-3;
constexpr double kReducedDeviation = 2e-2;

// A candidate's time is the best of a few bursts, each of about this long or this many runs.
constexpr int kBursts = 3;
constexpr double kBurstSeconds = 1.5e-3;
constexpr double kMostRuns = 32;
// One whose single run is longer than a burst, and this many times the best so far, gets no more.
constexpr double kHopeless = 3;
// A smaller gain over the favourite may be noise.
constexpr double kLeastGain = 1.03;

double AllowedDeviation(const KernelRequest& request) {
  const auto is_narrow = [](const TensorInfo& output) { return ElementSize(output.type) == 2; };
  const bool is_reduced = request.options.precision != Precision::kF32 ||
                          std::ranges::any_of(request.outputs, is_narrow);
  return is_reduced ? kReducedDeviation : kSingleDeviation;
}

absl::StatusOr<TestRig> PrepareRig(Device& device, const KernelRequest& request,
                                   WeightCache& weights, const Candidates& candidates) {
  SENNIT_ASSIGN_OR_RETURN(TestRig rig, TestRig::Create(device, request));
  absl::Status failure;
  for (const Candidate& candidate : std::views::reverse(candidates)) {
    const auto kernel = BuildCandidate(device, request, weights, candidate);
    failure = kernel.ok() ? rig.Expect(**kernel) : kernel.status();
    if (failure.ok()) return rig;
  }
  return failure;
}

absl::StatusOr<Measurement> Measure(Device& device, const KernelRequest& request,
                                    WeightCache& weights, const Candidate& candidate, TestRig& rig,
                                    double best) {
  SENNIT_ASSIGN_OR_RETURN(const auto kernel, BuildCandidate(device, request, weights, candidate));
  SENNIT_ASSIGN_OR_RETURN(const double deviation, rig.Deviation(*kernel));
  if (deviation > AllowedDeviation(request)) {
    return Measurement{candidate.name, Verdict::kWrong, 0,
                       absl::StrFormat("it is off by %.3g of the largest element", deviation)};
  }
  SENNIT_ASSIGN_OR_RETURN(double seconds, rig.Seconds(*kernel, 1));
  const double fewest = seconds > kHopeless * best ? 0 : 1;
  const auto runs = static_cast<int>(std::clamp(kBurstSeconds / seconds, fewest, kMostRuns));
  for (int burst = 0; runs > 0 && burst < kBursts; ++burst) {
    SENNIT_ASSIGN_OR_RETURN(const double mean, rig.Seconds(*kernel, runs));
    seconds = std::min(seconds, mean);
  }
  return Measurement{candidate.name, Verdict::kCorrect, seconds};
}

void Hold(Contest& contest, Device& device, const KernelRequest& request,
          const Candidates& candidates) {
  WeightCache weights;
  absl::StatusOr<TestRig> rig = PrepareRig(device, request, weights, candidates);
  double best = std::numeric_limits<double>::infinity();
  for (const Candidate& candidate : candidates) {
    const absl::StatusOr<Measurement> measured =
        rig.ok() ? Measure(device, request, weights, candidate, *rig, best) : rig.status();
    const size_t index = contest.measurements.size();
    contest.measurements.push_back(measured.value_or(Measurement{
        .candidate = candidate.name, .reason = std::string(measured.status().message())}));
    if (contest.measurements.back().verdict != Verdict::kCorrect) continue;
    if (!contest.favourite) contest.favourite = index;
    if (measured->seconds >= best) continue;
    best = measured->seconds;
    const bool gains = best * kLeastGain < contest.measurements[*contest.favourite].seconds;
    contest.winner = gains ? index : contest.favourite;
  }
}

}  // namespace

void Tuner::Choose(Device& device, const KernelRequest& request, Candidates& candidates) {
  if (candidates.size() < 2) return;
  const std::string problem = ProblemOf(request);
  auto contest = std::ranges::find(contests_, problem, &Contest::problem);
  if (contest == contests_.end()) {
    std::vector<TensorInfo> outputs(request.outputs.begin(), request.outputs.end());
    const double flops = request.node.op->Flops(ShapeContext(request.inputs, outputs));
    contest = contests_.insert(contests_.end(), {problem, flops});
    Hold(*contest, device, request, candidates);
    if (contest->winner) winners_[problem] = contest->measurements[*contest->winner].candidate;
    if (on_contest_) on_contest_(*contest);
  }
  ++contest->nodes;
  PreferWinner(winners_, request, candidates);
}

Winners Tuner::Favourites() const {
  Winners favourites;
  for (const Contest& contest : contests_) {
    if (!contest.favourite) continue;
    favourites[contest.problem] = contest.measurements[*contest.favourite].candidate;
  }
  return favourites;
}

}  // namespace sennit::opencl

#include "server/cli/tune_report.h"

#include <algorithm>
#include <cstdio>

#include "server/log.h"

namespace sennit::cli {

TuneReport::TuneReport(bool json) : json_(json) { progress_.Show("building kernels"); }

void TuneReport::OnDevice(const opencl::DeviceInfo& device) {
  summary_.Add("device", device.name).Add("driver", device.driver);
  Say(absl::StrFormat("tuning on %s, driver %s", device.name, device.driver));
}

void TuneReport::OnInputs(std::span<const Tensor> inputs, size_t device_nodes, size_t all_nodes) {
  std::vector<Shape> shapes;
  std::string words;
  for (const Tensor& input : inputs) {
    shapes.push_back(input.shape());
    words += " " + ToString(input.shape());
  }
  input_sets_.emplace_back().Add("shapes", shapes).Add("device_nodes", device_nodes);
  Say(absl::StrFormat("inputs%s: %d of %d nodes run on the device", words, device_nodes,
                      all_nodes));
  progress_.Show("timing the defaults");
}

void TuneReport::OnNode(size_t number, size_t count) {
  progress_.Show(absl::StrFormat("tuning node %d of %d", number, std::max(number, count)));
}

void TuneReport::OnContest(const opencl::Contest& contest) {
  Say("  " + contest.problem);
  for (const opencl::Measurement& measured : contest.measurements) {
    if (measured.verdict != opencl::Measurement::Verdict::kWrong) continue;
    ++wrong_kernels_;
    Say(absl::StrFormat("    wrong: %s: %s", measured.candidate, measured.reason));
  }
  if (!contest.winner) return Say("    left untuned: " + contest.measurements.back().reason);
  const opencl::Measurement& winner = contest.measurements[*contest.winner];
  Say(absl::StrFormat("    %.1f us -> %.1f us: %s, of %d",
                      contest.measurements[*contest.favourite].seconds * 1e6, winner.seconds * 1e6,
                      winner.candidate, contest.measurements.size()));
}

void TuneReport::OnComparison(double untuned_seconds, double tuned_seconds) {
  input_sets_.back().Add("untuned_ms", untuned_seconds * 1e3).Add("tuned_ms", tuned_seconds * 1e3);
  Say(absl::StrFormat("untuned %.3f ms, tuned %.3f ms%s", untuned_seconds * 1e3,
                      tuned_seconds * 1e3,
                      tuned_seconds < untuned_seconds ? "" : ", so the defaults stay"));
}

void TuneReport::OnSaved(size_t winners, size_t defaults, const std::filesystem::path& file) {
  Say(absl::StrFormat("saved %d winner(s) and %d default(s) in %s", winners, defaults,
                      file.string()));
  if (!json_) return;
  PrintJson(summary_.Add("inputs", input_sets_)
                .Add("winners", winners)
                .Add("defaults", defaults)
                .Add("wrong_kernels", wrong_kernels_)
                .Add("file", file.string()));
}

void TuneReport::Say(std::string_view line) {
  progress_.Clear();
  if (json_) return;
  absl::PrintF("%s\n", server::Printable(line));
  std::fflush(stdout);
}

}  // namespace sennit::cli

#include "server/cli/profile.h"

#include <utility>

#include "server/cli/table.h"

namespace sennit::cli {

void Profile::Record(const StepReport& report) {
  const auto [position, is_new] = positions_.try_emplace(&report.node, steps_.size());
  if (is_new) {
    steps_.push_back(
        {NodeName(report.node), std::string(report.node.op_type()), std::string(report.kernel)});
  }
  Step& step = steps_[position->second];
  step.seconds += std::chrono::duration<double>(report.end - report.start).count();
  step.flops += report.flops;
}

void Profile::Print(int runs) const {
  Step total{.name = "total"};
  for (const Step& step : steps_) {
    total.seconds += step.seconds;
    total.flops += step.flops;
  }
  const auto ratio = [](double a, double b) { return b > 0 ? a / b : 0; };
  const auto row = [&](const Step& step) {
    return TableRow{absl::StrFormat("%9.3f", step.seconds * 1e3 / runs),
                    absl::StrFormat("%5.1f", 100 * ratio(step.seconds, total.seconds)),
                    absl::StrFormat("%7.1f", ratio(step.flops, step.seconds) / 1e9),
                    step.op_type,
                    step.kernel,
                    step.name};
  };
  std::vector<TableRow> table = {{"       MS", "    %", "GFLOP/S", "OPERATOR", "KERNEL", "NODE"}};
  for (const Step& step : steps_) table.push_back(row(step));
  table.push_back(row(total));
  PrintTable(std::move(table));
}

}  // namespace sennit::cli

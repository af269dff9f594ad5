#include "server/cli/profile.h"

#include <utility>

#include "graph/io/file.h"

namespace sennit::cli {

void Profile::Record(const StepReport& report) {
  const std::lock_guard lock(mutex_);
  const auto [position, is_new] = positions_.try_emplace(&report.node, steps_.size());
  if (is_new) {
    steps_.push_back(
        {NodeName(report.node), std::string(report.node.op_type()), std::string(report.kernel)});
  }
  Step& step = steps_[position->second];
  step.seconds += std::chrono::duration<double>(report.end - report.start).count();
  step.flops += report.flops;
  events_.push_back({position->second, report.flops, report.start, report.end});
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

std::vector<JsonObject> Profile::AsJson(int runs) const {
  std::vector<JsonObject> nodes;
  for (const Step& step : steps_) {
    nodes.emplace_back()
        .Add("node", step.name)
        .Add("operator", step.op_type)
        .Add("kernel", step.kernel)
        .Add("ms", step.seconds * 1e3 / runs)
        .Add("flops", step.flops / runs);
  }
  return nodes;
}

absl::Status Profile::WriteTrace(const std::filesystem::path& file) const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  std::vector<JsonObject> events;
  for (const Event& event : events_) {
    const Step& step = steps_[event.step];
    events.emplace_back()
        .Add("name", step.name)
        .Add("cat", step.op_type)
        .Add("ph", "X")
        .Add("pid", 1)
        .Add("tid", 1)
        .Add("ts", Microseconds(event.start - events_.front().start).count())
        .Add("dur", Microseconds(event.end - event.start).count())
        .Add("args", JsonObject().Add("kernel", step.kernel).Add("flops", event.flops));
  }
  return WriteFile(file, JsonObject::Write(events));
}

}  // namespace sennit::cli

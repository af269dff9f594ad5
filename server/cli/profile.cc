#include "server/cli/profile.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <utility>

#include "graph/io/file.h"
#include "server/cli/table.h"
#include "server/log.h"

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

absl::Status Profile::WriteTrace(const std::filesystem::path& file) const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  const auto text = [&](const char* key, const std::string& value) {
    writer.Key(key);
    writer.String(server::Printable(value).c_str());
  };
  const auto number = [&](const char* key, double value) {
    writer.Key(key);
    writer.Double(value);
  };
  writer.StartArray();
  for (const Event& event : events_) {
    const Step& step = steps_[event.step];
    writer.StartObject();
    text("name", step.name);
    text("cat", step.op_type);
    text("ph", "X");
    number("pid", 1);
    number("tid", 1);
    number("ts", Microseconds(event.start - events_.front().start).count());
    number("dur", Microseconds(event.end - event.start).count());
    writer.Key("args");
    writer.StartObject();
    text("kernel", step.kernel);
    number("flops", event.flops);
    writer.EndObject();
    writer.EndObject();
  }
  writer.EndArray();
  return WriteFile(file, buffer.GetString());
}

}  // namespace sennit::cli

// Time per node, for `sennit run --profile` and `--trace`.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "compute/executor/executable.h"
#include "server/cli/table.h"

namespace sennit::cli {

class Profile {
 public:
  // The stages of a model may call this at once.
  void Record(const StepReport& report);
  // The mean over `runs`, in the order in which the nodes first ran.
  void Print(int runs) const;
  std::vector<JsonObject> AsJson(int runs) const;
  // In Chrome's trace event format, which Perfetto also opens.
  absl::Status WriteTrace(const std::filesystem::path& file) const;

 private:
  struct Step {
    std::string name;
    std::string op_type;
    std::string kernel;
    double seconds = 0;
    double flops = 0;
  };

  struct Event {
    size_t step;
    double flops;
    std::chrono::steady_clock::time_point start;
    std::chrono::steady_clock::time_point end;
  };

  std::mutex mutex_;
  std::vector<Step> steps_;
  std::vector<Event> events_;
  std::map<const Node*, size_t> positions_;
};

}  // namespace sennit::cli

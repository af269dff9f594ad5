// The faulty backends and small models that the scheduler's tests share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>

#include "graph/core/graph_writer.h"
#include "scheduler/partition/partition.h"
#include "scheduler/prepare/prepared_model.h"
#include "scheduler/scheduler.h"
#include "scheduler/worker/entry_points.h"
#include "tests/support/scratch_folder.h"

namespace sennit::test {

// The first element of a Neg node's input makes the "faulty" backend misbehave.
inline constexpr float kCrash = -1001;
inline constexpr float kGetKilled = -1002;
// Holds the batch until the switch "gate" is on, with the switch "waiting" on meanwhile.
inline constexpr float kWaitForGate = -1003;

// Both are the reference backend, except that "faulty" obeys the values above, crashes on loading
// Abs and does not start while the switch "broken" is on, and that "partial" lacks Tanh.
// On reaching a start or a load, "faulty" freezes once if "freeze start" or "freeze load" is on,
// and waits for the gate if "hold start" or "hold load" is. Any load crashes on "crash load".
absl::StatusOr<std::shared_ptr<Backend>> CreateTestBackend(std::string_view name,
                                                           const BackendOptions& options);

// A switch is a file, so that worker processes see it. All are off at the start of a test.
class Switches {
 public:
  Switches();
  static void Set(const std::string& name, bool on);
  static bool IsOn(const std::string& name);

 private:
  ScratchFolder folder_;
};

// FP32 [n,4] through the given operators, one after the other.
Graph Chain(const std::vector<std::string>& op_types);
// FP32 [rows,4], all `value`.
Tensor Rows(int64_t rows, float value);
// Returns `path`.
std::filesystem::path Save(const Graph& graph, std::filesystem::path path);
// Through a real prepare child. The files stay open, and have no names.
PreparedModel Prepared(const Graph& graph);
// All of a model that has one input and one output.
Partition Whole(const PreparedModel& model);
// Whether `condition` comes true within a generous time.
bool Eventually(const std::function<bool()>& condition);

MATCHER_P2(FailsWith, code, text, "") {
  *result_listener << arg.status();
  return arg.status().code() == code &&
         std::string(arg.status().message()).find(text) != std::string::npos;
}

}  // namespace sennit::test

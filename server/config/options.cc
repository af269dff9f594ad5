#include "server/config/options.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graph/core/status.h"
#include "scheduler/devices.h"

namespace sennit::server {
namespace {

using Group = inference::ModelInstanceGroup;

bool OnCpu(const Group& group) { return group.kind() == Group::KIND_CPU; }

bool OnGpu(const Group& group) {
  return group.kind() == Group::KIND_GPU || (!OnCpu(group) && !group.gpus().empty());
}

// Empty if a group takes any.
std::vector<int> NamedGpus(const inference::ModelConfig& config) {
  std::vector<int> numbers;
  for (const Group& group : config.instance_group()) {
    if (OnCpu(group)) continue;
    if (group.gpus().empty()) return {};
    numbers.insert(numbers.end(), group.gpus().begin(), group.gpus().end());
  }
  return numbers;
}

absl::StatusOr<std::vector<int>> ParseDeviceNumbers(const std::string& text) {
  const std::vector<std::string> words = absl::StrSplit(text, ',');
  std::vector<int> numbers;
  for (const std::string& word : words) {
    if (absl::SimpleAtoi(word, &numbers.emplace_back()) && numbers.back() >= 0) continue;
    return Invalid("expected device numbers such as 0,1, got '%s'", text);
  }
  return numbers;
}

absl::Status ApplyParameter(const std::string& key, const std::string& value,
                            ModelOptions& options) {
  if (key == "sennit.precision") {
    SENNIT_ASSIGN_OR_RETURN(options.execution.precision, ParsePrecision(value));
  } else if (key == "sennit.winograd") {
    if (!absl::SimpleAtob(value, &options.execution.winograd)) {
      return Invalid("expected true or false, got '%s'", value);
    }
  } else if (key == "sennit.disabled_passes") {
    options.disabled_passes = absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipEmpty());
  } else if (key == "sennit.backend") {
    if (value != "auto" && value != "cpu" && value != "opencl") {
      return Invalid("expected auto, cpu or opencl, got '%s'", value);
    }
    options.backend = TargetOfBackend(value);
  } else if (key == "sennit.devices") {
    SENNIT_ASSIGN_OR_RETURN(options.devices, ParseDeviceNumbers(value));
  } else {
    return Invalid(
        "expected sennit.precision, sennit.winograd, sennit.disabled_passes, "
        "sennit.backend or sennit.devices");
  }
  return absl::OkStatus();
}

}  // namespace

bool IsOwnParameter(std::string_view key) {
  return absl::StartsWithIgnoreCase({key.data(), key.size()}, "sennit.");
}

bool AsksForGpu(const inference::ModelConfig& config) {
  return std::ranges::any_of(config.instance_group(), OnGpu);
}

absl::Status ApplyOptions(const inference::ModelConfig& config, bool has_local_device,
                          ModelOptions& options) {
  const auto& groups = config.instance_group();
  if (AsksForGpu(config)) {
    options.backend = Target::kAny;
    if (has_local_device) options.devices = NamedGpus(config);
  } else if (!groups.empty() && std::ranges::all_of(groups, OnCpu)) {
    options.backend = Target::kCpu;
  }
  for (const auto& [key, value] : config.parameters()) {
    if (!IsOwnParameter(key)) continue;
    SENNIT_RETURN_IF_ERROR(WithContext(ApplyParameter(key, value.string_value(), options),
                                       absl::StrFormat("parameter '%s'", key)));
  }
  return absl::OkStatus();
}

}  // namespace sennit::server

#include "server/config/support.h"

#include <set>
#include <utility>

#include "graph/core/status.h"
#include "server/config/options.h"

namespace sennit::server {
namespace {

using inference::ModelConfig;

absl::Status CheckRuntime(const ModelConfig& config) {
  const auto foreign = [](std::string_view field, std::string_view value) {
    return Unsupported(
        "%s \"%s\" is not supported: only ONNX models (backend: \"%s\") and ensembles are served",
        field, value, kOnnxBackend);
  };
  const bool ensemble = config.platform() == kEnsemblePlatform;
  if (!config.backend().empty() && config.backend() != kOnnxBackend) {
    return foreign("backend", config.backend());
  }
  if (!config.platform().empty() && config.platform() != kOnnxPlatform && !ensemble) {
    return foreign("platform", config.platform());
  }
  if (!config.runtime().empty() && config.runtime() != "libtriton_onnxruntime.so") {
    return foreign("runtime", config.runtime());
  }
  if (ensemble != config.has_ensemble_scheduling()) {
    return Invalid("an ensemble needs both platform: \"ensemble\" and ensemble_scheduling");
  }
  return absl::OkStatus();
}

absl::Status CheckFeatures(const ModelConfig& config) {
  const std::pair<bool, std::string_view> features[] = {
      {config.has_sequence_batching(), "sequence_batching"},
      {config.model_transaction_policy().decoupled(), "model_transaction_policy.decoupled"},
      {!config.batch_input().empty(), "batch_input"},
      {!config.batch_output().empty(), "batch_output"},
      {!config.model_operations().op_library_filename().empty(), "model_operations"},
      {!config.model_repository_agents().agents().empty(), "model_repository_agents"},
  };
  for (const auto& [used, name] : features) {
    if (used) return Unsupported("%s is not supported", name);
  }
  return absl::OkStatus();
}

absl::Status UnsupportedFlag(std::string_view role, std::string_view name, std::string_view flag) {
  return Unsupported("%s '%s': %s is not supported", role, name, flag);
}

absl::Status CheckTensorFlags(std::string_view role, const auto& tensors) {
  for (const auto& tensor : tensors) {
    if (tensor.is_shape_tensor()) return UnsupportedFlag(role, tensor.name(), "is_shape_tensor");
    if (tensor.is_non_linear_format_io()) {
      return UnsupportedFlag(role, tensor.name(), "is_non_linear_format_io");
    }
  }
  return absl::OkStatus();
}

void NoteOptimization(const inference::ModelOptimizationPolicy& policy,
                      std::set<std::string>& ignored) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  inference::ModelOptimizationPolicy::GetReflection()->ListFields(policy, &fields);
  for (const auto* field : fields) {
    if (field->name() != "execution_accelerators") ignored.insert("optimization." + field->name());
  }
  const auto& accelerators = policy.execution_accelerators();
  for (const auto* list :
       {&accelerators.gpu_execution_accelerator(), &accelerators.cpu_execution_accelerator()}) {
    for (const auto& accelerator : *list)
      ignored.insert("accelerator '" + accelerator.name() + "'");
  }
}

void NoteInstanceGroup(const inference::ModelInstanceGroup& group, std::set<std::string>& ignored) {
  const std::pair<bool, const char*> settings[] = {
      {group.kind() == inference::ModelInstanceGroup::KIND_CPU && !group.gpus().empty(), "gpus"},
      {group.has_rate_limiter(), "rate_limiter"},
      {!group.secondary_devices().empty(), "secondary_devices"},
      {!group.profile().empty(), "profile"},
      {group.passive(), "passive"},
      {!group.host_policy().empty(), "host_policy"},
  };
  for (const auto& [used, name] : settings) {
    if (used) ignored.insert(std::string("instance_group.") + name);
  }
}

}  // namespace

absl::Status CheckSupported(const ModelConfig& config, std::string_view model_name) {
  SENNIT_RETURN_IF_ERROR(CheckRuntime(config));
  SENNIT_RETURN_IF_ERROR(CheckFeatures(config));
  SENNIT_RETURN_IF_ERROR(CheckTensorFlags("input", config.input()));
  SENNIT_RETURN_IF_ERROR(CheckTensorFlags("output", config.output()));
  for (const inference::ModelInput& input : config.input()) {
    if (input.allow_ragged_batch()) {
      return UnsupportedFlag("input", input.name(), "allow_ragged_batch");
    }
  }
  if (!config.name().empty() && config.name() != model_name) {
    return Invalid("name is \"%s\", but the model's folder is '%s'; write name: \"%s\"",
                   config.name(), model_name, model_name);
  }
  if (config.max_batch_size() < 0) {
    return Invalid("max_batch_size must be 0 or more, not %d", config.max_batch_size());
  }
  return absl::OkStatus();
}

std::vector<std::string> IgnoredSettings(const ModelConfig& config) {
  std::set<std::string> ignored;
  NoteOptimization(config.optimization(), ignored);
  for (const auto& group : config.instance_group()) NoteInstanceGroup(group, ignored);
  for (const auto& [key, value] : config.parameters()) {
    if (!IsOwnParameter(key)) ignored.insert("parameter '" + key + "'");
  }
  if (!config.cc_model_filenames().empty()) ignored.insert("cc_model_filenames");
  if (!config.metric_tags().empty()) ignored.insert("metric_tags");
  if (config.has_model_metrics()) ignored.insert("model_metrics");
  return {ignored.begin(), ignored.end()};
}

}  // namespace sennit::server

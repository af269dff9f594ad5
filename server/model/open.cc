#include "server/model/open.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "scheduler/partition/partitioner.h"
#include "server/config/interface.h"
#include "server/config/options.h"
#include "server/config/support.h"
#include "server/inference/classification.h"
#include "server/log.h"
#include "server/model/batching.h"
#include "server/model/ensemble_cache.h"
#include "server/model/ordered.h"
#include "server/model/reshaped.h"
#include "server/model/warm_up.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

void WarnOfConfig(const ModelSource& source, std::string_view message) {
  LogWarning(absl::StrFormat("the config of '%s': %s", source.name, message));
}

absl::StatusOr<std::shared_ptr<Model>> LoadOnnx(const ModelSource& source, Scheduler& scheduler,
                                                ModelOptions options) {
  const bool has_local_device = std::ranges::any_of(
      scheduler.workers(), [](const WorkerInfo& worker) { return !worker.device.empty(); });
  options.name = source.name;
  SENNIT_RETURN_IF_ERROR(
      WithContext(ApplyOptions(source.config, has_local_device, options), kConfigFile));
  SENNIT_RETURN_IF_ERROR(WithContext(ApplyBatching(source.config, options), kConfigFile));
  SENNIT_ASSIGN_OR_RETURN(const auto file, FindOnnxFile(source.config, source.folders));
  SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<Model> model, scheduler.Load(file, options));
  const auto on_device = [](const PartitionInfo& part) { return part.backend == kDeviceBackend; };
  if (AsksForGpu(source.config) && std::ranges::none_of(model->partitions(), on_device)) {
    WarnOfConfig(source,
                 "instance_group asks for KIND_GPU, but the model runs on the CPU; see `sennit "
                 "devices` and `sennit explain`");
  }
  return model;
}

// Clients find these in every config of Triton's.
void FillInIdentity(const std::string& name, inference::ModelConfig& config) {
  config.set_name(name);
  if (!config.has_version_policy()) {
    config.mutable_version_policy()->mutable_latest()->set_num_versions(1);
  }
  if (config.has_ensemble_scheduling()) return;
  config.set_platform(std::string(kOnnxPlatform));
  config.set_backend(std::string(kOnnxBackend));
  if (config.default_model_filename().empty()) {
    config.set_default_model_filename(std::string(kModelFile));
  }
}

// Puts `model` behind the inputs and outputs of its config.
absl::StatusOr<ServedModel> Configure(const ModelSource& source, std::shared_ptr<Model> model) {
  ServedModel served{.name = source.name, .version = source.version, .model = std::move(model)};
  absl::StatusOr<Interface> interface = Interface::Of(source.config, served.model->signature());
  if (!interface.ok()) return WithContext(interface.status(), kConfigFile);
  served.config = interface->config;
  FillInIdentity(source.name, served.config);
  served.batched = interface->batched;
  SENNIT_ASSIGN_OR_RETURN(served.labels, ReadOutputLabels(served.config, source.folders));

  if (const auto doubt = DoubtAboutLabels(served.labels.empty() ? 0 : served.labels.front().size(),
                                          served.model->signature().outputs)) {
    LogWarning(absl::StrFormat("model '%s': %s", source.name, *doubt));
  }
  for (const std::string& warning : interface->warnings) WarnOfConfig(source, warning);
  if (const std::vector<std::string> ignored = IgnoredSettings(source.config); !ignored.empty()) {
    WarnOfConfig(source, "these have no effect here: " + absl::StrJoin(ignored, ", "));
  }
  if (DescribesTensors(source.config)) {
    served.model = Reshaped(std::move(served.model), *std::move(interface));
  }
  return served;
}

absl::StatusOr<ServedModel> ServeOnnx(const ModelSource& source, const ModelContext& context) {
  SENNIT_ASSIGN_OR_RETURN(auto model, LoadOnnx(source, context.scheduler, context.options));
  SENNIT_ASSIGN_OR_RETURN(ServedModel served, Configure(source, std::move(model)));
  SENNIT_RETURN_IF_ERROR(WarmUp(served, source.folders, context.options.limits.request_bytes));
  return served;
}

absl::StatusOr<ServedModel> ServeEnsemble(const ModelSource& source, const FindModel& find) {
  const absl::StatusOr<Ensemble> ensemble = OpenEnsemble(source.name, source.config, find);
  if (!ensemble.ok()) return WithContext(ensemble.status(), kConfigFile);
  SENNIT_ASSIGN_OR_RETURN(ServedModel served, Configure(source, ensemble->model));
  for (size_t i = 0; i < served.labels.size(); ++i) {
    if (served.labels[i].empty()) served.labels[i] = ensemble->labels[i];
  }
  if (source.config.model_warmup_size() > 0 || source.config.has_dynamic_batching()) {
    WarnOfConfig(source, "an ensemble neither warms up nor batches; its members' configs do that");
  }
  return served;
}

}  // namespace

absl::StatusOr<ServedModel> OpenModel(const ModelSource& source, const ModelContext& context) {
  const inference::ModelConfig& config = source.config;
  SENNIT_RETURN_IF_ERROR(WithContext(CheckSupported(config, source.name), kConfigFile));
  SENNIT_ASSIGN_OR_RETURN(ServedModel served, config.has_ensemble_scheduling()
                                                  ? ServeEnsemble(source, context.find)
                                                  : ServeOnnx(source, context));
  if (config.response_cache().enable()) {
    served.model = config.has_ensemble_scheduling()
                       ? CachedEnsemble(served, context.find, context.cache)
                       : Cached(std::move(served.model), context.cache);
  }
  if (config.dynamic_batching().preserve_ordering())
    served.model = Ordered(std::move(served.model));
  return served;
}

}  // namespace sennit::server

#include "graph/core/status.h"
#include "server/inference/client_regions.h"
#include "server/protocol/control.h"
#include "server/protocol/wire.h"
#include "server/repository/repository.h"

namespace sennit::server {

absl::StatusOr<inference::ServerLiveResponse> Control::ServerLive(
    const inference::ServerLiveRequest& /*request*/) const {
  inference::ServerLiveResponse response;
  response.set_live(true);
  return response;
}

absl::StatusOr<inference::ServerReadyResponse> Control::ServerReady(
    const inference::ServerReadyRequest& /*request*/) const {
  inference::ServerReadyResponse response;
  response.set_ready(repository_.ready());
  return response;
}

absl::StatusOr<inference::ModelReadyResponse> Control::ModelReady(
    const inference::ModelReadyRequest& request) const {
  inference::ModelReadyResponse response;
  const auto served = repository_.Find(request.name(), request.version());
  response.set_ready(served.ok() && (*served)->model->ready());
  return response;
}

absl::StatusOr<inference::ServerMetadataResponse> Control::ServerMetadata(
    const inference::ServerMetadataRequest& /*request*/) const {
  inference::ServerMetadataResponse response;
  response.set_name("sennit");
  response.set_version(SENNIT_VERSION);
  for (const char* extension :
       {"binary_tensor_data", "classification", "model_configuration", "model_repository",
        "model_repository(unload_dependents)", "schedule_policy", "statistics"}) {
    response.add_extensions(extension);
  }
  if (regions_.allowed()) response.add_extensions("system_shared_memory");
  return response;
}

absl::StatusOr<inference::ModelMetadataResponse> Control::ModelMetadata(
    const inference::ModelMetadataRequest& request) const {
  inference::ModelMetadataResponse response;
  const auto found = repository_.Find(request.name(), request.version());
  if (!found.ok()) return found.status();
  const ServedModel& served = **found;
  response.set_name(served.name);
  SENNIT_ASSIGN_OR_RETURN(const auto versions,
                          repository_.FindAll(request.name(), request.version()));
  for (const auto& each : versions) response.add_versions(std::to_string(each->version));
  response.set_platform(served.config.platform());
  const Signature& signature = served.model->signature();
  for (const TensorSpec& spec : signature.inputs) DescribeTensor(spec, *response.add_inputs());
  for (const TensorSpec& spec : signature.outputs) DescribeTensor(spec, *response.add_outputs());
  return response;
}

absl::StatusOr<inference::ModelConfigResponse> Control::ModelConfig(
    const inference::ModelConfigRequest& request) const {
  SENNIT_ASSIGN_OR_RETURN(const auto served, repository_.Find(request.name(), request.version()));
  inference::ModelConfigResponse response;
  *response.mutable_config() = served->config;
  return response;
}

}  // namespace sennit::server

#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "graph/core/status.h"
#include "server/config/text.h"
#include "server/model/files.h"
#include "server/protocol/control.h"
#include "server/repository/repository.h"

namespace sennit::server {
namespace {

using inference::ModelRepositoryParameter;

// KServe's messages have the model's name where Triton's have the repository's.
const std::string& NameIn(const auto& request) {
  return request.model_name().empty() ? request.repository_name() : request.model_name();
}

// Contents, by path in the model's folder.
using UploadedFiles = std::map<std::string_view, std::string_view>;

absl::Status ReplaceWithFiles(Repository& repository, const std::string& name, UploadedFiles files,
                              const std::optional<inference::ModelConfig>& config) {
  const std::string config_text = config ? ConfigText(*config) : "";
  if (config) files[kConfigFile] = config_text;
  SENNIT_ASSIGN_OR_RETURN(const std::unique_ptr<Upload> upload, repository.BeginUpload(name));
  for (const auto& [path, contents] : files) {
    SENNIT_RETURN_IF_ERROR(upload->AddFile(path));
    SENNIT_RETURN_IF_ERROR(upload->Append(contents));
  }
  return repository.ReplaceModel(*upload);
}

absl::Status LoadModel(Repository& repository,
                       const inference::RepositoryModelLoadRequest& request) {
  constexpr std::string_view kFilePrefix = "file:";
  std::optional<inference::ModelConfig> config;
  UploadedFiles files;
  for (const auto& [key, value] : request.parameters()) {
    if (key == "config") {
      if (value.parameter_choice_case() != ModelRepositoryParameter::kStringParam) {
        return Invalid("parameter 'config' must be a string that holds JSON");
      }
      // Triton takes an empty one for none.
      if (value.string_param().empty()) continue;
      SENNIT_ASSIGN_OR_RETURN(config, ParseConfigJson(value.string_param()));
    } else if (!key.starts_with(kFilePrefix)) {
      return Invalid("unknown load parameter '%s'; expected 'config' or 'file:<path>'", key);
    } else if (value.parameter_choice_case() != ModelRepositoryParameter::kBytesParam) {
      return Invalid("parameter '%s' must be a bytes_param", key);
    } else {
      files[std::string_view(key).substr(kFilePrefix.size())] = value.bytes_param();
    }
  }
  if (files.empty()) return repository.Load(NameIn(request), std::move(config));
  return ReplaceWithFiles(repository, NameIn(request), std::move(files), config);
}

absl::Status UnloadModel(Repository& repository,
                         const inference::RepositoryModelUnloadRequest& request) {
  bool with_members = false;
  for (const auto& [key, value] : request.parameters()) {
    if (key != "unload_dependents") continue;
    if (value.parameter_choice_case() != ModelRepositoryParameter::kBoolParam) {
      return Invalid("parameter 'unload_dependents' must be true or false");
    }
    with_members = value.bool_param();
  }
  return repository.Unload(NameIn(request), with_members);
}

}  // namespace

absl::StatusOr<inference::RepositoryIndexResponse> Control::RepositoryIndex(
    const inference::RepositoryIndexRequest& request) const {
  inference::RepositoryIndexResponse response;
  for (const ModelListing& listing : repository_.List()) {
    if (request.ready() && listing.state != "ready") continue;
    auto& model = *response.add_models();
    model.set_name(listing.name);
    if (listing.version != 0) model.set_version(std::to_string(listing.version));
    model.set_state(absl::AsciiStrToUpper(std::string(listing.state)));
    model.set_reason(listing.reason);
  }
  return response;
}

absl::StatusOr<inference::RepositoryModelLoadResponse> Control::RepositoryModelLoad(
    const inference::RepositoryModelLoadRequest& request) const {
  SENNIT_RETURN_IF_ERROR(LoadModel(repository_, request));
  return inference::RepositoryModelLoadResponse();
}

absl::StatusOr<inference::RepositoryModelUnloadResponse> Control::RepositoryModelUnload(
    const inference::RepositoryModelUnloadRequest& request) const {
  SENNIT_RETURN_IF_ERROR(UnloadModel(repository_, request));
  return inference::RepositoryModelUnloadResponse();
}

}  // namespace sennit::server

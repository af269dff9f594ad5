#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "graph/core/status.h"
#include "server/log.h"
#include "server/protocol/control.h"
#include "server/repository/layout.h"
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

// Files from outside the version's folder go into it too, so older versions keep their own.
absl::Status InstallFiles(Repository& repository, const std::string& name,
                          const UploadedFiles& files) {
  SENNIT_ASSIGN_OR_RETURN(const std::unique_ptr<Upload> upload, repository.BeginUpload());
  std::optional<int64_t> version;
  for (const auto& [path_in_model, contents] : files) {
    std::string_view path = path_in_model;
    const size_t slash = path.find('/');
    if (const auto folder = ParseVersion(path.substr(0, slash)); folder && slash != path.npos) {
      if (version && version != folder) {
        return Invalid("upload one version at a time, not %d and %d", *version, *folder);
      }
      version = folder;
      path.remove_prefix(slash + 1);
    }
    SENNIT_RETURN_IF_ERROR(upload->AddFile(path));
    SENNIT_RETURN_IF_ERROR(upload->Append(contents));
  }
  if (!version) return Invalid("the upload has no version; send 'file:1/%s'", kModelFile);
  return repository.Install(name, *upload, *version).status();
}

absl::Status LoadModel(Repository& repository,
                       const inference::RepositoryModelLoadRequest& request) {
  constexpr std::string_view kFilePrefix = "file:";
  const std::string& name = NameIn(request);
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  UploadedFiles files;
  for (const auto& [key, value] : request.parameters()) {
    if (key == "config") {
      LogWarning(absl::StrFormat(
          "the config sent for '%s' is not applied; inputs and outputs are the ONNX file's", name));
    } else if (!key.starts_with(kFilePrefix)) {
      return Invalid("unknown load parameter '%s'; expected 'config' or 'file:<path>'", key);
    } else if (value.parameter_choice_case() != ModelRepositoryParameter::kBytesParam) {
      return Invalid("parameter '%s' must be a bytes_param", key);
    } else {
      files[std::string_view(key).substr(kFilePrefix.size())] = value.bytes_param();
    }
  }
  return files.empty() ? repository.Load(name) : InstallFiles(repository, name, files);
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
  SENNIT_RETURN_IF_ERROR(repository_.Unload(NameIn(request)));
  return inference::RepositoryModelUnloadResponse();
}

}  // namespace sennit::server

// What clients ask of the repository.
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graph/core/status.h"
#include "server/log.h"
#include "server/model/files.h"
#include "server/repository/layout.h"
#include "server/repository/repository.h"

namespace sennit::server {
namespace {

absl::Status ReportUpload(const Upload& upload, const absl::Status& status) {
  if (status.ok()) return status;
  // The staging folder means nothing to the caller.
  const std::string message = absl::StrFormat(
      "cannot deploy '%s': %s", upload.name(),
      absl::StrReplaceAll(status.message(), {{upload.folder().string() + "/", ""}}));
  LogError(message);
  return {status.code(), message};
}

absl::Status CheckWouldServe(const inference::ModelConfig& config, int64_t version) {
  if (!ParseVersion(std::to_string(version))) return Invalid("version %d is too high", version);
  if (config.has_ensemble_scheduling()) return Invalid("it is an ensemble, and has no model file");
  if (PolicyAdmits(config.version_policy(), version)) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition,
               "it would be version %d, and the version_policy in its config.pbtxt serves only %s; "
               "nothing was stored, so add %d there and deploy again",
               version, absl::StrJoin(config.version_policy().specific().versions(), ", "),
               version);
}

// A client that deploys a version knows only the usual names.
absl::Status NameFilesAsIn(const inference::ModelConfig& config, Upload& upload) {
  for (const auto& output : config.output()) {
    if (output.label_filename().empty()) continue;
    SENNIT_RETURN_IF_ERROR(upload.RenameFile(kLabelsFile, output.label_filename()));
  }
  if (config.default_model_filename().empty()) return absl::OkStatus();
  return upload.RenameFile(kModelFile, config.default_model_filename());
}

}  // namespace

absl::Status Repository::CheckControlMode() const {
  if (options_.control == ModelControl::kAuto || options_.control == ModelControl::kExplicit) {
    return absl::OkStatus();
  }
  return Error(absl::StatusCode::kFailedPrecondition,
               "models cannot be loaded, unloaded or uploaded with --model-control-mode %s; start "
               "the server with explicit or auto",
               options_.control == ModelControl::kPoll ? "poll" : "none");
}

absl::Status Repository::Load(const std::string& name,
                              std::optional<inference::ModelConfig> config) {
  SENNIT_RETURN_IF_ERROR(CheckControlMode());
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  const absl::StatusOr<Source> source = ReadSource(name, config);
  if (absl::IsNotFound(source.status())) return source.status();
  if (source.ok()) LoadMembers(*source, {.by_client = true});
  return Change(name, [&](Entry& entry) {
    entry.wanted = entry.named = true;
    entry.versions.failed.clear();
    const auto served_before = entry.versions.serving;
    std::swap(entry.config_override, config);
    absl::Status status = Reload(name, entry);
    if (!status.ok() && !served_before.empty() && entry.versions.serving == served_before) {
      std::swap(entry.config_override, config);
    }
    return status;
  });
}

absl::Status Repository::Unload(const std::string& name, bool with_members) {
  SENNIT_RETURN_IF_ERROR(CheckControlMode());
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  std::set<std::string> members;
  SENNIT_RETURN_IF_ERROR(Change(name, [&](Entry& entry) {
    if (with_members) members = entry.members();
    entry = {.unloaded = true};
    return absl::OkStatus();
  }));
  for (const std::string& member : members) {
    if (!CheckModelName(member).ok() || EntryOf(member).named) continue;
    if (EnsemblesOf(member).empty()) SENNIT_RETURN_IF_ERROR(Unload(member, with_members));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Upload>> Repository::BeginUpload(const std::string& name) const {
  SENNIT_RETURN_IF_ERROR(CheckControlMode());
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  if (options_.temporary) {
    return Error(
        absl::StatusCode::kFailedPrecondition,
        "cannot deploy '%s': this server was given files to serve, and has nowhere to keep "
        "uploads; start it with --model-repository and a folder, even an empty one",
        name);
  }
  const absl::StatusOr<std::filesystem::path> root = folders_.RootForUpload(name);
  SENNIT_RETURN_IF_ERROR(WithContext(root.status(), absl::StrFormat("cannot deploy '%s'", name)));
  return Upload::Begin(*root, name, context_.options.limits.model_bytes);
}

absl::StatusOr<int64_t> Repository::AddVersion(Upload& upload) {
  const std::string& name = upload.name();
  int64_t version = 0;
  const absl::Status status = Change(name, [&](Entry& entry) -> absl::Status {
    absl::StatusOr<Source> source = ReadSource(name, std::nullopt);
    if (absl::IsNotFound(source.status())) source = Source{name, upload.model_folder()};
    SENNIT_RETURN_IF_ERROR(source.status());
    version = source->versions.empty() ? 1 : source->versions.back() + 1;
    SENNIT_RETURN_IF_ERROR(CheckWouldServe(source->config, version));
    SENNIT_RETURN_IF_ERROR(NameFilesAsIn(source->config, upload));
    source->uploaded = true;
    SENNIT_ASSIGN_OR_RETURN(auto model, Open(*source, version, upload.folder(), entry));
    SENNIT_RETURN_IF_ERROR(upload.CommitAsVersion(version));

    entry.wanted = entry.named = true;
    entry.config_override.reset();
    entry.versions.serving[version] = {std::move(model), StampOf(*source, version)};
    // What other versions do is not the upload's fault.
    Reload(name, entry).IgnoreError();
    return absl::OkStatus();
  });
  SENNIT_RETURN_IF_ERROR(ReportUpload(upload, status));
  return version;
}

absl::Status Repository::ReplaceModel(Upload& upload) {
  const auto replace = [&]() -> absl::Status {
    SENNIT_ASSIGN_OR_RETURN(Source source,
                            Source::Read(upload.name(), upload.folder(), std::nullopt));
    source.uploaded = true;
    if (source.versions.empty()) {
      return Invalid("the upload has no version; send 'file:1/%s'", kModelFile);
    }
    if (std::error_code error;
        std::filesystem::exists(upload.model_folder() / kConfigFile, error) &&
        !std::filesystem::exists(source.folder / kConfigFile, error)) {
      return Invalid("the upload replaces the model's folder and its %s, so send a config with it",
                     kConfigFile);
    }
    LoadMembers(source, {.by_client = true});
    return Change(source.name, [&](Entry& entry) -> absl::Status {
      Entry next{.versions = {.serving = entry.versions.serving},
                 .wanted = true,
                 .named = true,
                 .load_failures = entry.load_failures};
      SENNIT_RETURN_IF_ERROR(FollowSource(source, next));
      SENNIT_RETURN_IF_ERROR(next.failure());
      SENNIT_ASSIGN_OR_RETURN(const std::filesystem::path replaced, upload.CommitAsModel());
      if (!replaced.empty()) {
        LogWarning(absl::StrFormat("an upload replaced '%s'; its earlier files are now in %s",
                                   source.name, replaced.string()));
      }
      entry = std::move(next);
      return absl::OkStatus();
    });
  };
  return ReportUpload(upload, replace());
}

}  // namespace sennit::server

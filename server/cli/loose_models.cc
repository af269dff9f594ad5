#include "server/cli/loose_models.h"

#include <cstdlib>

#include "graph/builder/saved_model.h"
#include "graph/core/status.h"
#include "server/repository/layout.h"

namespace sennit::cli {
namespace {

namespace fs = std::filesystem;

absl::Status MakeLink(const fs::path& link, const fs::path& target) {
  std::error_code error;
  const fs::path absolute = fs::absolute(target, error);
  if (!error) fs::create_directories(link.parent_path(), error);
  if (!error) fs::create_symlink(absolute, link, error);
  if (!error) return absl::OkStatus();
  return Invalid("cannot link to %s from %s: %s", target.string(), link.string(), error.message());
}

}  // namespace

std::optional<fs::path> LabelsFileOf(const fs::path& model_file) {
  const fs::path folder = model_file.parent_path();
  const bool is_version = server::ParseVersion(folder.filename().string()).has_value();
  return server::FindModelFile(server::kLabelsFile, folder,
                               is_version ? folder.parent_path() : folder);
}

absl::StatusOr<std::unique_ptr<LinkedRepository>> LinkedRepository::Create(
    const LooseModels& models) {
  std::error_code error;
  std::string folder = fs::temp_directory_path(error) / "sennit-models-XXXXXX";
  if (error) return Invalid("there is no temporary folder: %s; set TMPDIR", error.message());
  if (mkdtemp(folder.data()) == nullptr) {
    return SystemError("cannot create a temporary folder; set TMPDIR to one that can be written");
  }
  std::unique_ptr<LinkedRepository> repository(new LinkedRepository(folder));
  for (const fs::path& file : models.files) SENNIT_RETURN_IF_ERROR(repository->Add(file, models));
  return repository;
}

LinkedRepository::~LinkedRepository() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

absl::Status LinkedRepository::Add(const fs::path& file, const LooseModels& models) const {
  std::error_code error;
  if (fs::is_directory(file, error)) {
    return Invalid("%s is a folder; give an ONNX file, or a repository as --model-repository",
                   file.string());
  }
  SENNIT_ASSIGN_OR_RETURN(const builder::SavedModel saved, builder::MapSavedModel(file));
  const std::string name = models.name.empty() ? file.stem().string() : models.name;
  if (const absl::Status named = server::CheckModelName(name); !named.ok()) {
    return Invalid("%s; choose one with --name", named.message());
  }
  if (fs::exists(folder_ / name, error)) {
    return Invalid("two files would both serve as '%s'; rename one", name);
  }

  const fs::path version = folder_ / name / "1";
  SENNIT_RETURN_IF_ERROR(MakeLink(version / server::kModelFile, file));
  for (const auto& [location, data] : saved.external_data) {
    SENNIT_RETURN_IF_ERROR(MakeLink(version / location, file.parent_path() / location));
  }
  const std::optional<fs::path> labels = models.labels.empty() ? LabelsFileOf(file) : models.labels;
  if (!labels) return absl::OkStatus();
  // The server would take a link that leads nowhere for no labels.
  SENNIT_RETURN_IF_ERROR(server::ReadLabels(*labels).status());
  return MakeLink(folder_ / name / server::kLabelsFile, *labels);
}

}  // namespace sennit::cli

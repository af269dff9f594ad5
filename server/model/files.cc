#include "server/model/files.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "graph/core/status.h"
#include "server/config/text.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

namespace fs = std::filesystem;

// How Triton tells a model's backend from its file.
constexpr std::pair<std::string_view, std::string_view> kForeignFiles[] = {
    {"model.py", "Python"},           {"model.plan", "TensorRT"},
    {"model.pt", "PyTorch"},          {"model.savedmodel", "TensorFlow"},
    {"model.graphdef", "TensorFlow"}, {"model.xml", "OpenVINO"},
    {"model.dali", "DALI"},
};

absl::Status CheckInsideFolder(std::string_view field, const fs::path& path) {
  const auto is_parent = [](const fs::path& part) { return part == ".."; };
  if (path.is_relative() && std::ranges::none_of(path, is_parent) &&
      path.native().find('\0') == std::string::npos) {
    return absl::OkStatus();
  }
  return Invalid("%s \"%s\" must be a path inside the model's folder, with no '..'", field,
                 path.string());
}

absl::Status ExplainNoOnnxFile(const fs::path& folder, const fs::path& name) {
  if (access(folder.c_str(), R_OK | X_OK) != 0 && errno != ENOENT) {
    return SystemError("cannot read " + folder.string());
  }
  for (const auto& [file, backend] : kForeignFiles) {
    if (std::error_code error; fs::exists(folder / file, error)) {
      return Unsupported("%s needs the %s backend, which is not supported; export it as %s", file,
                         backend, name.string());
    }
  }
  return Invalid(
      "the version has no %s; give an ONNX file that name, or its name as default_model_filename",
      name.string());
}

absl::StatusOr<std::vector<std::string>> ReadNamedLabels(const std::string& name,
                                                         const ModelFolders& folders) {
  SENNIT_RETURN_IF_ERROR(CheckInsideFolder("label_filename", name));
  const std::optional<fs::path> file = FindModelFile(name, folders.version, folders.model);
  if (!file) return Invalid("label_filename \"%s\" is not in the model's folder", name);
  return ReadLabels(*file);
}

}  // namespace

absl::StatusOr<inference::ModelConfig> ReadConfig(const fs::path& model_folder) {
  const fs::path file = model_folder / kConfigFile;
  // A link that leads nowhere is an error, lest the model serve without its config.
  if (std::error_code error; !fs::exists(fs::symlink_status(file, error))) {
    return inference::ModelConfig();
  }
  SENNIT_ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  absl::StatusOr<inference::ModelConfig> config = ParseConfigText(text);
  if (!config.ok()) return WithContext(config.status(), kConfigFile);
  return config;
}

absl::StatusOr<fs::path> FindOnnxFile(const inference::ModelConfig& config,
                                      const ModelFolders& folders) {
  fs::path name = config.default_model_filename();
  if (name.empty()) name = kModelFile;
  SENNIT_RETURN_IF_ERROR(CheckInsideFolder("default_model_filename", name));
  std::error_code error;
  // A model with external data may be a folder.
  if (fs::is_directory(folders.version / name, error)) name /= kModelFile;
  if (fs::is_regular_file(folders.version / name, error)) return folders.version / name;
  return ExplainNoOnnxFile(folders.version, name);
}

absl::StatusOr<fs::path> FindWarmUpFile(const std::string& name, const ModelFolders& folders) {
  SENNIT_RETURN_IF_ERROR(CheckInsideFolder("input_data_file", name));
  const std::optional<fs::path> file =
      FindModelFile("warmup/" + name, folders.version, folders.model);
  if (!file) return Invalid("input_data_file: the model's folder has no warmup/%s", name);
  return *file;
}

absl::StatusOr<std::vector<std::vector<std::string>>> ReadOutputLabels(
    const inference::ModelConfig& config, const ModelFolders& folders) {
  std::vector<std::vector<std::string>> labels;
  for (const inference::ModelOutput& output : config.output()) {
    absl::StatusOr<std::vector<std::string>> read =
        output.label_filename().empty() ? FindLabels(folders.version, folders.model)
                                        : ReadNamedLabels(output.label_filename(), folders);
    if (!read.ok()) return WithContext(read.status(), "output '" + output.name() + "'");
    labels.push_back(*std::move(read));
  }
  return labels;
}

}  // namespace sennit::server

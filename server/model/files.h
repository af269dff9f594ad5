// The files of one version of a model: its config, and those that the config names.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/model_config.pb.h"

namespace sennit::server {

inline constexpr std::string_view kConfigFile = "config.pbtxt";

// A label file in the version's folder stands in for the one of that name in the model's.
struct ModelFolders {
  std::filesystem::path model;
  std::filesystem::path version;
};

// An empty config if there is no config.pbtxt, which means the same.
absl::StatusOr<inference::ModelConfig> ReadConfig(const std::filesystem::path& model_folder);

// The ONNX file. The error for another runtime's model names that runtime.
absl::StatusOr<std::filesystem::path> FindOnnxFile(const inference::ModelConfig& config,
                                                   const ModelFolders& folders);

// An `input_data_file`, in the folder "warmup".
absl::StatusOr<std::filesystem::path> FindWarmUpFile(const std::string& name,
                                                     const ModelFolders& folders);

// For each output: its `label_filename`, or else labels.txt if there is one.
absl::StatusOr<std::vector<std::vector<std::string>>> ReadOutputLabels(
    const inference::ModelConfig& config, const ModelFolders& folders);

}  // namespace sennit::server

// Which of a config's settings Sennit refuses, and which it passes over.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "proto/model_config.pb.h"

namespace sennit::server {

// What configs call a model in an ONNX file.
inline constexpr std::string_view kOnnxPlatform = "onnxruntime_onnx";
inline constexpr std::string_view kOnnxBackend = "onnxruntime";
inline constexpr std::string_view kEnsemblePlatform = "ensemble";

// Refuses another model's name, another runtime's model, and every setting that would change
// results and is not implemented.
absl::Status CheckSupported(const inference::ModelConfig& config, std::string_view model_name);

// The settings that cannot change results and have no effect here, by name.
std::vector<std::string> IgnoredSettings(const inference::ModelConfig& config);

}  // namespace sennit::server

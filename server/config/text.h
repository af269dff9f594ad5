// A config's two written forms.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "proto/model_config.pb.h"

namespace sennit::server {

// The text of a config.pbtxt. An error gives the line and column; an unknown field is one.
absl::StatusOr<inference::ModelConfig> ParseConfigText(const std::string& text);
// The `config` parameter of a load request.
absl::StatusOr<inference::ModelConfig> ParseConfigJson(const std::string& json);
// What `ParseConfigText` reads back.
std::string ConfigText(const inference::ModelConfig& config);

}  // namespace sennit::server

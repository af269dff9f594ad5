// A network that was saved as ONNX, in the form in which the client deploys it.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "graph/core/buffer.h"

namespace sennit::builder {

struct SavedModel {
  std::shared_ptr<Buffer> onnx;
  // By path, relative to the model's folder.
  std::map<std::string, std::shared_ptr<Buffer>> external_data;
};

// Refuses external data that is missing or lies outside the model's folder.
absl::StatusOr<SavedModel> MapSavedModel(const std::filesystem::path& path);

}  // namespace sennit::builder

// The files beside a model that hold its weights.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "graph/core/buffer.h"

namespace sennit::onnx {

// Finds and maps such files. A model must not read what is not its own, so a location has to stay
// inside the model's folder, even after symbolic links are followed. There is one exception, for
// caches such as Hugging Face's that keep links to a store of blobs: if the model file is a link
// too, a link in the folder may lead to a sibling of the model file's target.
class ExternalData {
 public:
  // With no folder, every location is refused.
  explicit ExternalData(std::filesystem::path folder = {}) : folder_(std::move(folder)) {}
  static ExternalData Beside(const std::filesystem::path& model_path);
  // Every location means `file`.
  static ExternalData InOneFile(std::shared_ptr<Buffer> file);

  // The checked path: the folder joined with `location`.
  absl::StatusOr<std::filesystem::path> Find(const std::string& location) const;
  // Maps each file once.
  absl::StatusOr<std::shared_ptr<Buffer>> Map(const std::string& location);

 private:
  std::filesystem::path folder_;
  // The folder that really holds the model file.
  std::filesystem::path store_;
  std::map<std::filesystem::path, std::shared_ptr<Buffer>> mapped_;
  std::shared_ptr<Buffer> only_file_;
};

}  // namespace sennit::onnx

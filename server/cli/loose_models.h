// ONNX files that are in no repository, for `sennit serve FILE` and `sennit run FILE`.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace sennit::cli {

struct LooseModels {
  std::vector<std::filesystem::path> files;
  // Empty: each file's name without its extension.
  std::string name;
  // Empty: as by `LabelsFileOf`.
  std::filesystem::path labels;
};

// The labels.txt beside the file, or beside its folder if that is a version's.
std::optional<std::filesystem::path> LabelsFileOf(const std::filesystem::path& model_file);

// A private, temporary repository of links to the files. It goes with this object.
class LinkedRepository {
 public:
  static absl::StatusOr<std::unique_ptr<LinkedRepository>> Create(const LooseModels& models);
  LinkedRepository(const LinkedRepository&) = delete;
  LinkedRepository& operator=(const LinkedRepository&) = delete;
  ~LinkedRepository();

  const std::filesystem::path& folder() const { return folder_; }

 private:
  explicit LinkedRepository(std::filesystem::path folder) : folder_(std::move(folder)) {}

  absl::Status Add(const std::filesystem::path& file, const LooseModels& models) const;

  const std::filesystem::path folder_;
};

}  // namespace sennit::cli

// The model repository on disk: <model>/<version>/model.onnx.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace sennit::server {

inline constexpr std::string_view kModelFile = "model.onnx";
inline constexpr std::string_view kLabelsFile = "labels.txt";

// A name is one printable, visible folder, so it cannot leave the repository.
absl::Status CheckModelName(std::string_view name);
// A positive number with no sign or leading zero.
std::optional<int64_t> ParseVersion(std::string_view text);

// The names of the folders in it, and of links to folders.
absl::StatusOr<std::vector<std::string>> Subfolders(const std::filesystem::path& folder);
// Ascending.
absl::StatusOr<std::vector<int64_t>> StoredVersions(const std::filesystem::path& model_folder);

// A file that a version may keep in its own folder or share with the rest of its model.
std::optional<std::filesystem::path> FindModelFile(std::string_view file_name,
                                                   const std::filesystem::path& version_folder,
                                                   const std::filesystem::path& model_folder);

// The file's start, if it is longer. Unlike a mapping, this survives the file being overwritten.
absl::StatusOr<std::string> ReadBytes(const std::filesystem::path& file, size_t most_bytes);
// A UTF-8 file that people edit, with "\n" for any line end and no byte-order mark.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& file);
// One label a line.
absl::StatusOr<std::vector<std::string>> ReadLabels(const std::filesystem::path& file);
// Those of labels.txt, found as by `FindModelFile`. None if there is no such file.
absl::StatusOr<std::vector<std::string>> FindLabels(const std::filesystem::path& version_folder,
                                                    const std::filesystem::path& model_folder);

}  // namespace sennit::server

// Decodes JPEG and PNG files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"

namespace sennit::cli {

struct Image {
  static constexpr int64_t kChannels = 3;

  int64_t height = 0;
  int64_t width = 0;
  // RGB, row by row.
  std::vector<uint8_t> pixels;
};

// The format is told from the contents. Transparency and EXIF orientation are ignored, as in
// Pillow's `convert("RGB")`.
absl::StatusOr<Image> ReadImage(const std::filesystem::path& path);

}  // namespace sennit::cli

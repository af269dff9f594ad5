// What `Decode` asks of each format's reader, and offers it.
#pragma once

#include "compute/image/decode.h"

namespace sennit::image {

inline constexpr int64_t kRgb = 3;

struct StoredImage {
  // [1,H,W,3], as the file has them.
  Tensor pixels;
  // Part of the file, from the TIFF header on. Empty if there is none.
  std::string_view exif;
};

absl::StatusOr<StoredImage> ReadJpeg(std::string_view file, int64_t max_pixels);
absl::StatusOr<StoredImage> ReadPng(std::string_view file, int64_t max_pixels);

// Refuses an image that is too large, or else allocates `image.pixels`.
absl::Status AllocatePixels(int64_t height, int64_t width, int64_t max_pixels, StoredImage& image);

// Turns and mirrors the pixels as the EXIF data says. Damaged EXIF data says nothing.
absl::StatusOr<Tensor> Upright(const StoredImage& image);

// The unsigned integer in `size` bytes at `offset`, or 0 if they lie outside.
inline uint32_t ReadUnsigned(std::string_view bytes, size_t offset, size_t size,
                             bool big_endian = true) {
  if (offset + size > bytes.size()) return 0;
  uint32_t value = 0;
  for (size_t i = 0; i < size; ++i) {
    value = (value << 8) | static_cast<uint8_t>(bytes[offset + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

// JPEG has this before its EXIF data, and so have some PNG files.
inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

}  // namespace sennit::image

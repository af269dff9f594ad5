#include "compute/image/decode.h"

#include <array>

#include "compute/image/formats.h"
#include "graph/ops/vision/image.h"

namespace sennit::image {
namespace {

struct Lookalike {
  size_t offset;
  std::string_view signature;
  std::string_view name;
};

// What people send by mistake.
constexpr auto kLookalikes = std::to_array<Lookalike>({
    {0, "GIF8", "a GIF image"},
    {8, "WEBP", "a WebP image"},
    {4, "ftypavi", "an AVIF image"},
    {4, "ftyphe", "a HEIC image"},
    {4, "ftypmif1", "a HEIC image"},
    {0, "BM", "a BMP image"},
    {0, "II*", "a TIFF image"},
    {0, {"MM\0*", 4}, "a TIFF image"},
    {0, "\xff\x0a", "a JPEG XL image"},
    {4, "JXL ", "a JPEG XL image"},
    {4, "jP  ", "a JPEG 2000 image"},
    {0, "%PDF", "a PDF document"},
    {0, "<", "HTML or SVG text"},
    {0, "/9j/", "base64 text; send the file's own bytes"},
    {0, "iVBOR", "base64 text; send the file's own bytes"},
    {0, "data:", "a data URL of base64 text; send the file's own bytes"},
    {0, "http", "a URL; send the file's own bytes"},
});

absl::StatusOr<StoredImage> ReadAnyFormat(std::string_view file, int64_t max_pixels) {
  if (file.starts_with("\xff\xd8")) return ReadJpeg(file, max_pixels);
  if (file.starts_with("\x89PNG")) return ReadPng(file, max_pixels);
  if (file.empty()) return Invalid("expected a JPEG or PNG image, got an empty file");
  for (const auto& [offset, signature, name] : kLookalikes) {
    if (file.size() > offset && file.substr(offset).starts_with(signature)) {
      return Invalid("expected a JPEG or PNG image, got %s", name);
    }
  }
  return Invalid("expected a JPEG or PNG image, got %d bytes of something else", file.size());
}

}  // namespace

absl::Status AllocatePixels(int64_t height, int64_t width, int64_t max_pixels, StoredImage& image) {
  if (std::max(height, width) > vision::kMaxExtent || height * width > max_pixels) {
    return Invalid(
        "the image is too large: %d wide and %d high, where the limits are %d pixels in all and %d "
        "a side",
        width, height, max_pixels, vision::kMaxExtent);
  }
  SENNIT_ASSIGN_OR_RETURN(image.pixels,
                          Tensor::Allocate(DataType::kUint8, {1, height, width, kRgb}));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Decode(std::string_view file, int64_t max_pixels) {
  SENNIT_ASSIGN_OR_RETURN(const StoredImage image, ReadAnyFormat(file, max_pixels));
  return Upright(image);
}

absl::Status AboutImage(const absl::Status& error, int64_t index, int64_t images) {
  return images == 1 ? error : WithContext(error, absl::StrFormat("image %d", index));
}

}  // namespace sennit::image

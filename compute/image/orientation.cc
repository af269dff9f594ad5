#include <algorithm>
#include <array>
#include <cstring>

#include "compute/image/formats.h"
#include "graph/ops/vision/image.h"

namespace sennit::image {
namespace {

// How the upright image is read from the stored one.
struct Orientation {
  // Its rows are stored columns.
  bool transposed;
  bool from_bottom;
  bool from_right;
};

// EXIF's orientations from 2 on. 1 is upright.
constexpr uint32_t kFirstTurned = 2;
constexpr auto kOrientations = std::to_array<Orientation>({{false, false, true},
                                                           {false, true, true},
                                                           {false, true, false},
                                                           {true, false, false},
                                                           {true, true, false},
                                                           {true, true, true},
                                                           {true, false, true}});

// The orientation's number in the first directory, or 0.
uint32_t FindOrientation(std::string_view tiff) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr uint32_t kLongType = 4;
  // A tag of 2 bytes, a type of 2, a count of 4 and a value of up to 4.
  constexpr size_t kEntryBytes = 12;
  const bool big_endian = tiff.starts_with("MM");
  if (!big_endian && !tiff.starts_with("II")) return 0;
  const auto read = [&](size_t offset, size_t size) {
    return ReadUnsigned(tiff, offset, size, big_endian);
  };
  const size_t directory = read(4, 4);
  for (size_t i = 0; i < read(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (read(entry, 2) == kOrientationTag) {
      return read(entry + 8, read(entry + 2, 2) == kLongType ? 4 : 2);
    }
  }
  return 0;
}

}  // namespace

absl::StatusOr<Tensor> Upright(const StoredImage& image) {
  const uint32_t index = FindOrientation(image.exif) - kFirstTurned;
  if (index >= kOrientations.size()) return image.pixels;
  const auto [transposed, from_bottom, from_right] = kOrientations[index];
  const vision::ImageShape stored(image.pixels.shape());
  const std::byte* corner = image.pixels.bytes().data() +
                            (from_bottom ? stored.image_elements() - stored.row_elements() : 0) +
                            (from_right ? stored.row_elements() - kRgb : 0);
  int64_t height = stored.height;
  int64_t width = stored.width;
  int64_t y_step = from_bottom ? -stored.row_elements() : stored.row_elements();
  int64_t x_step = from_right ? -kRgb : kRgb;
  if (transposed) {
    std::swap(height, width);
    std::swap(y_step, x_step);
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor upright,
                          Tensor::Allocate(DataType::kUint8, {1, height, width, kRgb}));
  std::byte* pixels = upright.bytes().data();
  // Few enough stored rows at a time to stay in the cache.
  const int64_t strip = transposed ? 64 : width;
  for (int64_t left = 0; left < width; left += strip) {
    const int64_t right = std::min(width, left + strip);
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = left; x < right; ++x) {
        std::memcpy(pixels + (y * width + x) * kRgb, corner + (y * y_step + x * x_step), kRgb);
      }
    }
  }
  return upright;
}

}  // namespace sennit::image

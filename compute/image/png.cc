#include <png.h>

#include <csetjmp>

#include "compute/image/formats.h"
#include "graph/core/status.h"

namespace sennit::image {
namespace {

// The chunk may come before or after the pixels, where libpng stops.
std::string_view FindExifChunk(std::string_view file) {
  constexpr size_t kSignatureBytes = 8;
  // A length and a type before the data, and a checksum after.
  constexpr size_t kFrameBytes = 12;
  for (size_t at = kSignatureBytes; at + kFrameBytes <= file.size();
       at += kFrameBytes + ReadUnsigned(file, at, 4)) {
    const std::string_view type = file.substr(at + 4, 4);
    if (type == "IEND") break;
    if (type != "eXIf") continue;
    const std::string_view data = file.substr(at + 8, ReadUnsigned(file, at, 4));
    return data.starts_with(kExifPrefix) ? data.substr(kExifPrefix.size()) : data;
  }
  return {};
}

// libpng reports errors by not returning, so no function here that calls it or is called by it
// holds anything with a destructor at the time.
class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file), image_{.exif = FindExifChunk(file)} {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  absl::StatusOr<StoredImage> Read(int64_t max_pixels) {
    if (setjmp(failed_) != 0) return error_;
    png_ =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail, [](png_struct*, const char*) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) return absl::ResourceExhaustedError("no memory to decode a PNG image");
    png_set_read_fn(png_, this, Supply);
    // Text, profiles and gamma are skipped, whatever their size, and never inflated.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_chunk_malloc_max(png_, 0);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png_, info_);
    SENNIT_RETURN_IF_ERROR(AllocatePixels(png_get_image_height(png_, info_),
                                          png_get_image_width(png_, info_), max_pixels, image_));
    ReadRows();
    return image_;
  }

 private:
  void ReadRows() {
    // Far more than a row of 16-bit RGBA and libpng's read-ahead take.
    constexpr size_t kAllowancePerPixel = 16;
    constexpr size_t kLeastAllowance = 1 << 16;
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const size_t width = png_get_image_width(png_, info_);
    const std::span<uint8_t> pixels = image_.pixels.elements<uint8_t>();
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t row = 0; row < pixels.size(); row += width * kRgb) {
        allowance_ = kLeastAllowance + width * kAllowancePerPixel;
        png_read_row(png_, &pixels[row], nullptr);
      }
    }
  }

  static void Supply(png_struct* png, uint8_t* bytes, size_t size) {
    PngReader& self = *static_cast<PngReader*>(png_get_io_ptr(png));
    if (size > self.allowance_) png_error(png, "far more data than pixels");
    if (size > self.rest_.size()) {
      self.error_ = Invalid("the PNG image is truncated");
      std::longjmp(self.failed_, 1);
    }
    self.rest_.remove_prefix(self.rest_.copy(reinterpret_cast<char*>(bytes), size));
    self.allowance_ -= size;
  }

  [[noreturn]] static void Fail(png_struct* png, const char* message) {
    PngReader& self = *static_cast<PngReader*>(png_get_error_ptr(png));
    self.error_ = Invalid("cannot decode the PNG image: %s", message);
    std::longjmp(self.failed_, 1);
  }

  png_struct* png_ = nullptr;
  png_info* info_ = nullptr;
  std::string_view rest_;
  // The bytes that the current row may still take. With the last row, libpng inflates whatever
  // follows it, which could be a thousand times the file's size.
  size_t allowance_ = SIZE_MAX;
  std::jmp_buf failed_{};
  absl::Status error_;
  StoredImage image_;
};

}  // namespace

absl::StatusOr<StoredImage> ReadPng(std::string_view file, int64_t max_pixels) {
  return PngReader(file).Read(max_pixels);
}

}  // namespace sennit::image

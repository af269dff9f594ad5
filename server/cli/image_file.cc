#include "server/cli/image_file.h"

// clang-format off: each of these needs the one before.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <png.h>

#include <array>
#include <csetjmp>
#include <string_view>

#include "graph/core/buffer.h"
#include "graph/core/status.h"

namespace sennit::cli {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 28;

absl::Status CheckImageSize(int64_t height, int64_t width) {
  if (height * width <= kMaxPixels) return absl::OkStatus();
  return Invalid("%dx%d is more than %d pixels", width, height, kMaxPixels);
}

absl::StatusOr<Image> DecodePng(std::string_view bytes) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_image*)> release(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, bytes.data(), bytes.size()) == 0) {
    return Invalid("broken PNG: %s", png.message);
  }
  SENNIT_RETURN_IF_ERROR(CheckImageSize(png.height, png.width));
  // Asking for RGB would blend transparent pixels with a background.
  png.format = PNG_FORMAT_RGBA;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  Image image{png.height, png.width, std::vector<uint8_t>(PNG_IMAGE_SIZE(png))};
  if (png_image_finish_read(&png, nullptr, image.pixels.data(), 0, nullptr) == 0) {
    return Invalid("broken PNG: %s", png.message);
  }
  const size_t size = image.height * image.width * Image::kChannels;
  for (size_t i = 0; i < size; ++i) image.pixels[i] = image.pixels[i + i / Image::kChannels];
  image.pixels.resize(size);
  return image;
}

// libjpeg reports errors by not returning, so `Decode` holds nothing that has a destructor.
class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = Fail;
    // A file that ends early is only a warning to libjpeg, which fills the rest with grey.
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0 && jpeg->err->msg_code == JWRN_JPEG_EOF) Fail(jpeg);
    };
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  absl::StatusOr<Image> Decode(std::string_view bytes) {
    if (setjmp(failed_) != 0) return Invalid("cannot decode JPEG: %s", message_.data());
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_read_header(&jpeg_, TRUE);
    SENNIT_RETURN_IF_ERROR(CheckImageSize(jpeg_.image_height, jpeg_.image_width));
    jpeg_.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    image_.height = jpeg_.output_height;
    image_.width = jpeg_.output_width;
    image_.pixels.resize(image_.height * image_.width * Image::kChannels);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      uint8_t* row = &image_.pixels[jpeg_.output_scanline * image_.width * Image::kChannels];
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    return std::move(image_);
  }

 private:
  [[noreturn]] static void Fail(j_common_ptr jpeg) {
    JpegDecoder& self = *static_cast<JpegDecoder*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, self.message_.data());
    std::longjmp(self.failed_, 1);
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf failed_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  Image image_;
};

absl::StatusOr<Image> DecodeImage(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return DecodePng(bytes);
  if (bytes.starts_with("\xff\xd8")) return JpegDecoder().Decode(bytes);
  return Invalid("expected a .npy file, a .pb file, or a JPEG or PNG image");
}

}  // namespace

absl::StatusOr<Image> ReadImage(const std::filesystem::path& path) {
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> file, Buffer::MapFile(path));
  absl::StatusOr<Image> image =
      DecodeImage({reinterpret_cast<const char*>(file->bytes().data()), file->bytes().size()});
  if (!image.ok()) return WithContext(image.status(), path.string());
  return image;
}

}  // namespace sennit::cli

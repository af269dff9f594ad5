// clang-format off: each of these needs the one before.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <csetjmp>
#include <vector>

#include "compute/image/formats.h"
#include "graph/core/status.h"

namespace sennit::image {
namespace {

// libjpeg reports errors by not returning, so no function here that calls it or is called by it
// holds anything with a destructor at the time.
class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = Fail;
    errors_.emit_message = Warn;
    progress_.progress_monitor = LimitScans;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  absl::StatusOr<StoredImage> Read(std::string_view file, int64_t max_pixels) {
    if (setjmp(failed_) != 0) return error_;
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, reinterpret_cast<const uint8_t*>(file.data()), file.size());
    jpeg_set_marker_processor(&jpeg_, JPEG_APP0 + 1, NoteExif);
    jpeg_read_header(&jpeg_, TRUE);
    SENNIT_RETURN_IF_ERROR(
        AllocatePixels(jpeg_.image_height, jpeg_.image_width, max_pixels, image_));
    if (jpeg_.out_color_space == JCS_CMYK) {
      inks_.resize(size_t{jpeg_.image_width} * kInks);
    } else {
      jpeg_.out_color_space = JCS_RGB;
    }
    jpeg_start_decompress(&jpeg_);
    while (jpeg_.output_scanline < jpeg_.output_height) ReadRow();
    return image_;
  }

 private:
  static constexpr size_t kInks = 4;
  // Encoders write about 10. Each costs a pass over the image, for a few bytes of file.
  static constexpr int kMaxScans = 100;

  void ReadRow() {
    uint8_t* rgb = image_.pixels.elements<uint8_t>().data() +
                   int64_t{jpeg_.output_scanline} * jpeg_.output_width * kRgb;
    uint8_t* row = inks_.empty() ? rgb : inks_.data();
    jpeg_read_scanlines(&jpeg_, &row, 1);
    // Files hold the light that each ink leaves, as Photoshop writes them.
    for (size_t i = 0; i < inks_.size(); i += kInks) {
      for (size_t channel = 0; channel < kRgb; ++channel) {
        *rgb++ = static_cast<uint8_t>((row[i + channel] * row[i + kInks - 1] + 127) / 255);
      }
    }
  }

  static JpegReader& Of(const auto* jpeg) { return *static_cast<JpegReader*>(jpeg->client_data); }

  // libjpeg's own way to keep markers takes time quadratic in their number.
  static boolean NoteExif(j_decompress_ptr jpeg) {
    jpeg_source_mgr& source = *jpeg->src;
    const std::string_view rest(reinterpret_cast<const char*>(source.next_input_byte),
                                source.bytes_in_buffer);
    const size_t length = std::max<size_t>(2, ReadUnsigned(rest, 0, 2));
    source.skip_input_data(jpeg, static_cast<int64_t>(length));  // Fails past the file's end.
    const std::string_view segment = rest.substr(2, length - 2);
    std::string_view& exif = Of(jpeg).image_.exif;
    if (exif.empty() && segment.starts_with(kExifPrefix)) exif = segment.substr(kExifPrefix.size());
    return TRUE;
  }

  static void LimitScans(j_common_ptr jpeg) {
    JpegReader& self = Of(jpeg);
    if (self.jpeg_.input_scan_number <= kMaxScans) return;
    self.error_ = Invalid("the JPEG image has more than %d scans", kMaxScans);
    std::longjmp(self.failed_, 1);
  }

  // After these warnings libjpeg would make pixels up. The others are quirks of real cameras.
  static void Warn(j_common_ptr jpeg, int /*level*/) {
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC) {
      Fail(jpeg);
    }
  }

  [[noreturn]] static void Fail(j_common_ptr jpeg) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    Of(jpeg).error_ = jpeg->err->msg_code == JWRN_JPEG_EOF
                          ? Invalid("the JPEG image is truncated")
                          : Invalid("cannot decode the JPEG image: %s", message.data());
    std::longjmp(Of(jpeg).failed_, 1);
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf failed_{};
  absl::Status error_;
  StoredImage image_;
  // One row, of a CMYK image only.
  std::vector<uint8_t> inks_;
};

}  // namespace

absl::StatusOr<StoredImage> ReadJpeg(std::string_view file, int64_t max_pixels) {
  return JpegReader().Read(file, max_pixels);
}

}  // namespace sennit::image

// The microkernels for 8-bit integers. Signed and unsigned bytes both pass as `uint8_t`.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sennit::cpu {

// Exclusive-or with this adds 128 to a signed byte, or takes 128 from an unsigned one.
inline constexpr uint8_t kSignBit = 0x80;

// Bytes that stand for (byte - zero_point) * scale.
struct ByteFormat {
  // What makes the bytes unsigned, and their zero point then.
  uint8_t flip() const { return is_signed ? kSignBit : 0; }
  int32_t unsigned_zero_point() const { return zero_point + flip(); }

  bool is_signed = false;
  float scale = 1;
  int32_t zero_point = 0;
  // Where an output saturates, inclusive.
  int32_t low = 0;
  int32_t high = 0;
};

// Lists with a number per output channel are padded to a multiple of this.
inline constexpr size_t kChannelPadding = 16;

// What turns the sums of raw input bytes times packed weights into output.
struct IntegerEnding {
  // The endings of `ops::QuantisedProduct`.
  enum class Kind : uint8_t { kSums, kFloats, kBytes };

  Kind kind = Kind::kSums;
  // Of the bytes as they are multiplied, which may be with their sign bit flipped.
  int32_t input_zero_point = 0;
  float input_scale = 1;
  ByteFormat output;

  // One per output channel.
  const int32_t* weight_sums = nullptr;
  const float* weight_scales = nullptr;
  const float* bias = nullptr;
  // Null if all are 0.
  const int32_t* weight_zero_points = nullptr;
};

// How a GEMM microkernel wants the rows of A.
enum class RowForm : uint8_t {
  kUnsigned,
  kSigned,
  // Unsigned, in 16 bits.
  kWide,
  // Signed, with each two rows interleaved eight bytes at a time.
  kSignedPairs,
};

// C = ending(A B) for any number of rows and one panel of B.
struct IntegerGemmBlock {
  size_t rows = 0;
  // The panel's place among the ending's channels and C's columns.
  size_t first_column = 0;
  size_t columns = 0;
  // A multiple of `depth_step`.
  size_t depth = 0;

  // In `row_form`. The stride counts bytes.
  const uint8_t* a = nullptr;
  size_t a_stride = 0;
  // The sum of each row less its zero point. Needed only if the weights have zero points.
  const int32_t* row_sums = nullptr;
  // [depth / depth_group][columns rounded up to `lanes`][depth_group]. What follows is prefetched.
  const int8_t* b = nullptr;

  void* c = nullptr;
  size_t c_stride = 0;
  // Added to a float C. It is laid out like C, and may be C or null.
  const float* residual = nullptr;
};

// A depthwise row is computed in tiles of this many pixels.
inline constexpr size_t kDepthwiseTilePixels = 7;

// Adjacent output rows of a channels-last depthwise convolution.
struct IntegerDepthwiseStrip {
  size_t channels = 0;
  size_t rows = 0;
  // In each row.
  size_t pixels = 0;
  // Unsigned, with the padding written out. Whole tiles of pixels and vectors of bytes are read.
  const uint8_t* input = nullptr;
  // From one output's first tap to the next's.
  size_t row_stride = 0;
  size_t pixel_stride = 0;

  size_t kernel_height = 0;
  size_t kernel_width = 0;
  size_t tap_row_stride = 0;
  size_t tap_column_stride = 0;
  // [kernel_height][kernel_width][padded channels], less their zero points.
  const int32_t* weights = nullptr;

  void* output = nullptr;
};

// A rectangle of channels-last pixels, to be reduced to one. It may be empty.
struct BytePoolWindow {
  const uint8_t* input = nullptr;
  size_t rows = 0;
  size_t row_stride = 0;
  size_t columns = 0;
  size_t column_stride = 0;
  size_t channels = 0;
  uint8_t flip = 0;
};

struct FloatSpan {
  float least = 0;
  float greatest = 0;
};

struct IntegerMicrokernels {
  // 32-bit sums in a vector.
  size_t lanes;
  // The widest register tile.
  size_t tile_rows;
  size_t panel_columns;
  // Weights of one column that lie together, and the depth that one turn of the inner loop covers.
  size_t depth_group;
  size_t depth_step;
  RowForm row_form;

  // Copies rows into `row_form`, after an exclusive-or with `flip`. It may write a vector past the
  // end of each.
  void (*arrange_rows)(const uint8_t* input, size_t input_stride, size_t rows, size_t depth,
                       uint8_t flip, uint8_t* output, size_t output_stride);
  void (*gemm)(const IntegerGemmBlock& block, const IntegerEnding& ending);
  void (*depthwise)(const IntegerDepthwiseStrip& strip, const IntegerEnding& ending);
  void (*max_pool)(const BytePoolWindow& window, uint8_t* output);

  void (*flip_signs)(const uint8_t* input, size_t count, uint8_t* output);
  // Three rows of `count` bytes, `stride` apart, become `count` pixels: a colour image's planes.
  void (*interleave_three)(const uint8_t* input, size_t stride, size_t count, uint8_t* output);
  // The sum of the bytes less their zero point.
  int32_t (*sum)(const uint8_t* input, const ByteFormat& format, size_t count);
  // The least span that holds 0 and all the numbers.
  FloatSpan (*span)(const float* input, size_t count);
  void (*quantise)(const float* input, size_t count, const ByteFormat& format, uint8_t* output);
  void (*dequantise)(const uint8_t* input, const ByteFormat& format, size_t count, float* output);
  // The output may be an input.
  void (*add)(const uint8_t* a, const ByteFormat& a_format, const uint8_t* b,
              const ByteFormat& b_format, size_t count, const ByteFormat& format, uint8_t* output);
};

// Each is defined in integer.cc in its instruction set's folder.
extern const IntegerMicrokernels kAvx512VnniIntegers;
extern const IntegerMicrokernels kAvx512Integers;
extern const IntegerMicrokernels kAvx2Integers;
extern const IntegerMicrokernels kNeonI8mmIntegers;
extern const IntegerMicrokernels kNeonDotprodIntegers;
extern const IntegerMicrokernels kNeonIntegers;
extern const IntegerMicrokernels kPortableIntegers;

}  // namespace sennit::cpu

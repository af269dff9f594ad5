#include "compute/cpu/gemm/conv_rows.h"

#include <algorithm>

namespace sennit::cpu {
namespace {

bool MapsEachPixelToItself(const ops::WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
}

bool MergesRows(const ImageWindow& window, size_t groups) {
  constexpr size_t kFewChannels = 12;
  const ops::WindowAxis& x = window.x;
  return groups == 1 && window.channels <= kFewChannels && x.kernel > 1 && x.dilation == 1 &&
         x.pad_begin < x.kernel && x.pad_end < x.kernel;
}

}  // namespace

ConvRows::ConvRows(const ImageWindow& window, size_t groups, float padding)
    : source_(window),
      window_(window),
      depth_(window.channels / groups),
      is_pointwise_(MapsEachPixelToItself(window.y) && MapsEachPixelToItself(window.x)),
      merges_rows_(MergesRows(window, groups)) {
  if (merges_rows_) {
    ops::WindowAxis& x = window_.x;
    depth_ *= x.kernel;
    pads_input_ = x.pad_begin > 0 || x.pad_end > 0;
    x.input += x.pad_begin + x.pad_end;
    x.pad_begin = 0;
    x.kernel = 1;
  }
  if (!is_pointwise_) padding_.assign(depth_, padding);
}

std::string_view ConvRows::method() const {
  if (is_pointwise_) return "pointwise";
  return merges_rows_ ? "indirect by rows" : "indirect";
}

size_t ConvRows::scratch_bytes() const {
  if (!pads_input_) return 0;
  return window_.images * window_.y.input * window_.input_row_length() * sizeof(float);
}

size_t ConvRows::thread_scratch_bytes(size_t task_rows) const {
  return is_pointwise_ ? 0 : task_rows * taps() * sizeof(float*);
}

const float* ConvRows::Prepare(ThreadPool& pool, const float* input, std::byte* scratch) const {
  if (!pads_input_) return input;
  auto* padded = reinterpret_cast<float*>(scratch);
  const float padding = padding_.empty() ? 0 : padding_.front();
  const size_t length = source_.input_row_length();
  const size_t padded_length = window_.input_row_length();
  const size_t left = source_.x.pad_begin * window_.channels;
  ParallelRanges(pool, window_.images * window_.y.input, padded_length, [&](Range rows) {
    for (size_t row = rows.begin; row < rows.end; ++row) {
      float* to = std::fill_n(padded + (row * padded_length), left, padding);
      to = std::copy_n(input + (row * length), length, to);
      std::fill_n(to, padded_length - left - length, padding);
    }
  });
  return padded;
}

void ConvRows::Locate(const float* input, const GemmTask& task, std::byte* thread_scratch,
                      GemmOperands& operands) const {
  input += task.product * depth_;
  if (is_pointwise_) {
    operands.a_stride = window_.channels;
    operands.a = input + (task.rows.begin * window_.channels);
    return;
  }
  auto* taps = reinterpret_cast<const float**>(thread_scratch);
  ListTaps(input, task.rows, taps);
  operands.a_taps = taps;
}

// Fills [tap][pixel], one run of pixels within an output row at a time.
void ConvRows::ListTaps(const float* input, Range pixels, const float** taps) const {
  const ops::WindowAxis y = window_.y;
  const ops::WindowAxis x = window_.x;
  for (size_t pixel = pixels.begin; pixel < pixels.end;) {
    const auto output_row = static_cast<int64_t>(pixel / x.output);
    const auto first = static_cast<int64_t>(pixel % x.output);
    const int64_t count = std::min(x.output - first, static_cast<int64_t>(pixels.end - pixel));
    const int64_t image_top = output_row / y.output * y.input;
    const float** run = taps + (pixel - pixels.begin);
    for (int64_t ky = 0; ky < y.kernel; ++ky) {
      const int64_t row = y.Position(output_row % y.output, ky);
      const int64_t width = row >= 0 && row < y.input ? x.input : 0;
      const int64_t row_start = (image_top + row) * x.input;
      for (int64_t kx = 0; kx < x.kernel; ++kx, run += pixels.size()) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t column = x.Position(first + i, kx);
          const bool inside = column >= 0 && column < width;
          run[i] = inside ? input + ((row_start + column) * window_.channels) : padding_.data();
        }
      }
    }
    pixel += count;
  }
}

}  // namespace sennit::cpu

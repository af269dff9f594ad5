#include "compute/cpu/vision/filter/row_filter.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "compute/cpu/vision/bands.h"

namespace sennit::cpu {
namespace {

// On each side of a line.
constexpr size_t kLineMargin =
    AlignUp(vision::kMaxWindow / 2 * vision::kMaxChannels * sizeof(float));

size_t LineStride(const RowFilterSpec& spec, const vision::ImageShape& shape) {
  return AlignUp(shape.row_elements() * spec.line_element_size) + (2 * kLineMargin);
}

RowTerm WeighRow(const void* row, float weight, const RowFilterSpec& spec) {
  const bool in_shorts = spec.line_element_size == sizeof(uint16_t);
  return {row, weight, static_cast<uint16_t>(in_shorts ? static_cast<int32_t>(weight) : 0)};
}

// How many times larger than its inputs a sum can be. Infinite unless the taps are whole.
double WholeGain(std::span<const float> taps) {
  double gain = 0;
  for (const float tap : taps) gain += tap == std::trunc(tap) ? std::abs(tap) : INFINITY;
  return gain;
}

// Empty unless 16 bits give the exact quotient of every sum of bytes.
std::optional<SumDivisor> ShortDivisor(uint32_t divisor) {
  const uint64_t largest = (uint64_t{UINT8_MAX} * divisor) + (divisor / 2);
  if (divisor == 1 || largest > UINT16_MAX) return std::nullopt;
  const int shift = static_cast<int>(std::bit_width(divisor - 1)) - 1;
  const uint64_t unit = uint64_t{1} << (16 + shift);
  const uint64_t multiplier = DivideUp(unit, divisor);
  if (largest * ((multiplier * divisor) - unit) >= unit) return std::nullopt;
  return SumDivisor{.half = static_cast<uint16_t>(divisor / 2),
                    .multiplier = static_cast<uint16_t>(multiplier),
                    .shift = shift};
}

}  // namespace

RowFilterSpec RowFilterSpec::Blur(const FilterMicrokernels& kernels, std::span<const float> taps) {
  const int32_t divisor = vision::BlurDivisor(taps);
  if (const std::optional<SumDivisor> in_shorts = ShortDivisor(divisor)) {
    return {kernels.sum_bytes_to_shorts,
            kernels.average_shorts_to_bytes,
            sizeof(uint16_t),
            taps,
            taps,
            1,
            *in_shorts};
  }
  // Exact too: the divisor is a power of two, or odd and so small that no quotient is near a half.
  return {kernels.sum_bytes_to_floats,
          kernels.average_floats_to_bytes,
          sizeof(float),
          taps,
          taps,
          1,
          {.reciprocal = 1 / static_cast<float>(divisor)}};
}

RowFilterSpec RowFilterSpec::FloatSum(const FilterMicrokernels& kernels,
                                      std::span<const float> column, std::span<const float> window,
                                      DataType type) {
  CombineRows* across = kernels.sum_floats_to_bytes;
  if (type == DataType::kInt16) across = kernels.sum_floats_to_shorts;
  if (type == DataType::kInt32) across = kernels.sum_floats_to_ints;
  return {kernels.sum_bytes_to_floats, across, sizeof(float), column, window};
}

RowFilterSpec RowFilterSpec::Sum(const FilterMicrokernels& kernels, std::span<const float> column,
                                 std::span<const float> window, DataType type) {
  if (type == DataType::kInt16 && UINT8_MAX * WholeGain(column) * WholeGain(window) <= INT16_MAX) {
    return {kernels.sum_bytes_to_shorts, kernels.sum_shorts, sizeof(uint16_t), column, window};
  }
  return FloatSum(kernels, column, window, type);
}

size_t RowFilter::ScratchBytes(const RowFilterSpec& spec, const vision::ImageShape& shape) {
  return AlignUp(shape.row_elements()) + (spec.window_height * LineStride(spec, shape));
}

RowFilter::RowFilter(const RowFilterSpec& spec, const vision::ImageShape& shape,
                     vision::Border border, std::byte* scratch)
    : spec_(spec),
      shape_(shape),
      border_(border),
      window_width_(std::ssize(spec.window) / spec.window_height),
      pixel_bytes_(shape.channels * static_cast<int64_t>(spec.line_element_size)),
      outside_row_(reinterpret_cast<uint8_t*>(scratch)),
      lines_(scratch + AlignUp(shape.row_elements()) + kLineMargin) {
  if (border.mode != vision::Border::Mode::kConstant) return;
  std::fill_n(outside_row_, shape.row_elements(), border.value);
  CombineDown(nullptr, 0, shape.channels, outside_pixel_.data());
}

void RowFilter::Run(const uint8_t* image, int64_t y, void* output) {
  const int64_t height = spec_.window_height;
  const int64_t ready = image == next_image_ && y == next_y_ ? height - 1 : 0;
  next_image_ = image;
  next_y_ = y + 1;
  for (int64_t i = ready; i < height; ++i) {
    std::byte* line = Line(y + i);
    CombineDown(image, y + i - (height / 2), shape_.row_elements(), line);
    AddBorder(line);
  }

  size_t count = 0;
  for (int64_t i = 0; i < height; ++i) {
    const std::byte* first = Line(y + i) - (window_width_ / 2 * pixel_bytes_);
    for (int64_t j = 0; j < window_width_; ++j) {
      const float weight = spec_.window[(i * window_width_) + j];
      if (weight != 0) terms_[count++] = WeighRow(first + (j * pixel_bytes_), weight, spec_);
    }
  }
  spec_.across({terms_.data(), count, static_cast<size_t>(shape_.row_elements()), spec_.divisor},
               output);
}

std::byte* RowFilter::Line(int64_t index) const {
  return lines_ + (index % spec_.window_height * LineStride(spec_, shape_));
}

void RowFilter::CombineDown(const uint8_t* image, int64_t y, size_t length, std::byte* line) {
  const int64_t taps = std::ssize(spec_.column);
  size_t count = 0;
  for (int64_t i = 0; i < taps; ++i) {
    if (spec_.column[i] == 0) continue;
    const int64_t source =
        image == nullptr ? -1 : border_.Source(y + i - (taps / 2), shape_.height);
    const uint8_t* row = source < 0 ? outside_row_ : image + (source * shape_.row_elements());
    terms_[count++] = WeighRow(row, spec_.column[i], spec_);
  }
  spec_.down({terms_.data(), count, length}, line);
}

void RowFilter::AddBorder(std::byte* line) const {
  for (int64_t distance = 1; distance <= window_width_ / 2; ++distance) {
    for (const int64_t x : {-distance, shape_.width - 1 + distance}) {
      const int64_t source = border_.Source(x, shape_.width);
      std::memcpy(line + (x * pixel_bytes_),
                  source < 0 ? outside_pixel_.data() : line + (source * pixel_bytes_),
                  pixel_bytes_);
    }
  }
}

void ForEachBand(const KernelArgs& args, const vision::ImageShape& shape,
                 absl::FunctionRef<void(int64_t image, Range rows, std::byte* scratch)> body) {
  constexpr size_t kLeastElements = 4096;
  const size_t height = shape.height;
  const size_t least_rows = DivideUp(kLeastElements, shape.row_elements());
  ParallelBands(args.pool, shape.images * height, least_rows, [&](Range share, int thread) {
    for (size_t row = share.begin; row < share.end;) {
      const size_t top = row % height;
      const Range band = {top, std::min(height, top + share.end - row)};
      body(static_cast<int64_t>(row / height), band, args.thread_scratch<std::byte>(thread));
      row += band.size();
    }
  });
}

}  // namespace sennit::cpu

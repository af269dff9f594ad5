#include "compute/cpu/vision/scaling/scaler.h"

#include <algorithm>
#include <array>

namespace sennit::cpu {
namespace {

constexpr size_t kCell = ScalingMicrokernels::kCell;
constexpr size_t kVectorBytes = ScalingMicrokernels::kVectorBytes;

}  // namespace

Scaler::Scaler(const ScalingMicrokernels& microkernels, const vision::Framing& framing,
               const vision::ImageShape& source)
    : microkernels_(microkernels),
      taps_(framing, source.height, source.width),
      channels_(source.channels),
      source_stride_(source.row_elements()),
      output_stride_(framing.width * channels_),
      kept_bytes_(taps_.fit.columns.count * channels_),
      halfway_stride_(DivideUp(kept_bytes_, kVectorBytes) * kVectorBytes),
      band_rows_(kVectorBytes / channels_ / kCell * kCell),
      pad_value_(framing.pad_value) {
  source_bytes_ = {taps_.across.first.front() * channels_,
                   (taps_.across.first.back() + taps_.across.count) * channels_};
  int32_t row = 0;
  for (int32_t& first : taps_.down.first) {
    for (row = std::max(row, first); row < first + taps_.down.count; ++row) {
      source_rows_.push_back(row);
    }
    first = static_cast<int32_t>(std::ssize(source_rows_) - taps_.down.count);
  }
}

void Scaler::Across(size_t band, const uint8_t* source, uint8_t* work, uint8_t* halfway) const {
  const size_t top = band * band_rows_;
  const size_t height = std::min(band_rows_, source_rows_.size() - top);
  for (size_t y = 0; y < height; y += kCell) {
    std::array<const uint8_t*, kCell> rows{};
    for (size_t i = 0; i < kCell; ++i) {
      const size_t row = source_rows_[top + std::min(y + i, height - 1)];
      rows[i] = source + row * source_stride_ + source_bytes_.begin;
    }
    microkernels_.to_cells(rows.data(), source_bytes_.size(),
                           work + source_bytes_.begin * band_rows_ + y, band_rows_);
  }
  // A column of RGB is shorter than a vector. The next one overwrites the excess.
  const size_t column_bytes = channels_ * band_rows_;
  uint8_t* blended = work + source_cell_bytes();
  microkernels_.blend(taps_.across, {0, taps_.across.first.size()}, work, column_bytes,
                      kVectorBytes, blended, column_bytes);
  for (size_t y = 0; y < height; y += kCell) {
    microkernels_.to_rows(blended + y, band_rows_, kept_bytes_,
                          halfway + (top + y) * halfway_stride_, halfway_stride_);
  }
}

void Scaler::Down(Range rows, const uint8_t* halfway, uint8_t* output) const {
  const size_t top = taps_.fit.rows.offset;
  const size_t bottom = top + taps_.fit.rows.count;
  const size_t left = taps_.fit.columns.offset * channels_;
  for (size_t y = rows.begin; y < rows.end; ++y) {
    uint8_t* row = output + y * output_stride_;
    const size_t kept = y >= top && y < bottom ? kept_bytes_ : 0;
    std::fill(row, row + left, pad_value_);
    std::fill(row + left + kept, row + output_stride_, pad_value_);
  }
  const Range kept = {std::clamp(rows.begin, top, bottom) - top,
                      std::clamp(rows.end, top, bottom) - top};
  microkernels_.blend(taps_.down, kept, halfway, halfway_stride_, kept_bytes_,
                      output + top * output_stride_ + left, output_stride_);
}

}  // namespace sennit::cpu

// Frames images of one size.
//
// Blending whole rows suits vectors, and blending neighbours in a row does not. So the pass across
// transposes a band of rows, blends its columns as if they were rows, and transposes it back. One
// microkernel then serves both passes, every filter and every number of channels.
#pragma once

#include <vector>

#include "compute/cpu/vision/scaling/microkernels.h"

namespace sennit::cpu {

class Scaler {
 public:
  Scaler(const ScalingMicrokernels& microkernels, const vision::Framing& framing,
         const vision::ImageShape& source);

  size_t bands() const { return DivideUp(source_rows_.size(), band_rows_); }
  // Of the rows that `Across` leaves for `Down`.
  size_t halfway_bytes() const { return bands() * band_rows_ * halfway_stride_; }
  // Of what one call of `Across` works in.
  size_t work_bytes() const { return source_cell_bytes() + CellBytes(kept_bytes_); }

  void Across(size_t band, const uint8_t* source, uint8_t* work, uint8_t* halfway) const;
  // Writes these rows of the output, padding and all, once every band is done.
  void Down(Range rows, const uint8_t* halfway, uint8_t* output) const;

 private:
  // With room for the microkernels to overrun.
  size_t CellBytes(size_t cells) const {
    return (cells + ScalingMicrokernels::kVectorBytes) * band_rows_;
  }
  size_t source_cell_bytes() const { return CellBytes(source_bytes_.end); }

  const ScalingMicrokernels& microkernels_;
  // Those down count among `source_rows_`.
  image::ScalingTaps taps_;
  // The rows that are read at all, and the part of each.
  std::vector<int32_t> source_rows_;
  Range source_bytes_;
  size_t channels_;
  size_t source_stride_;
  size_t output_stride_;
  // Of an output row, without its padding.
  size_t kept_bytes_;
  size_t halfway_stride_;
  // As many as let a column of pixels fit a vector.
  size_t band_rows_;
  uint8_t pad_value_;
};

}  // namespace sennit::cpu

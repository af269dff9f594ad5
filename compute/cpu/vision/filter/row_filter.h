// The one loop behind every filter and gradient: source rows are combined down into a line, the
// line gets its border, and a window over the latest lines is combined into an output row.
//
// A separable filter has a window one line high. Any other has a column of one tap, which only
// converts. Going down first means that source rows are read where they lie, with no copy.
#pragma once

#include <array>

#include "compute/cpu/vision/filter/microkernels.h"
#include "compute/cpu/work.h"
#include "compute/kernel.h"
#include "graph/ops/vision/filter.h"

namespace sennit::cpu {

inline constexpr size_t kMaxWindowArea = vision::kMaxWindow * vision::kMaxWindow;

// The taps are borrowed. Those that are 0 are left out.
struct RowFilterSpec {
  // Bytes out, divided by `BlurDivisor(taps)`.
  static RowFilterSpec Blur(const FilterMicrokernels& kernels, std::span<const float> taps);
  // Out as `type`, whatever values the taps come to have.
  static RowFilterSpec FloatSum(const FilterMicrokernels& kernels, std::span<const float> column,
                                std::span<const float> window, DataType type);
  // The same for taps that are final, in 16 bits if that is exact.
  static RowFilterSpec Sum(const FilterMicrokernels& kernels, std::span<const float> column,
                           std::span<const float> window, DataType type);

  CombineRows* down;
  CombineRows* across;
  size_t line_element_size;
  std::span<const float> column;
  // [window_height, any width].
  std::span<const float> window;
  int64_t window_height = 1;
  SumDivisor divisor;
};

// One thread's state. Rows may come in any order, and are quickest from the top down.
class RowFilter {
 public:
  // A multiple of `kAlignment`. Only the spec's line element size and window height matter.
  static size_t ScratchBytes(const RowFilterSpec& spec, const vision::ImageShape& shape);

  RowFilter(const RowFilterSpec& spec, const vision::ImageShape& shape, vision::Border border,
            std::byte* scratch);

  // Writes row `y` of the result for the image that starts at `image`.
  void Run(const uint8_t* image, int64_t y, void* output);

 private:
  std::byte* Line(int64_t index) const;
  // A null `image` is all border.
  void CombineDown(const uint8_t* image, int64_t y, size_t length, std::byte* line);
  void AddBorder(std::byte* line) const;

  RowFilterSpec spec_;
  vision::ImageShape shape_;
  vision::Border border_;
  int64_t window_width_;
  int64_t pixel_bytes_;
  // What a constant border has above and below the image, and at each side of a line.
  uint8_t* outside_row_;
  alignas(float) std::array<std::byte, vision::kMaxChannels * sizeof(float)> outside_pixel_;
  std::byte* lines_;
  // The row that the lines are nearly ready for.
  const uint8_t* next_image_ = nullptr;
  int64_t next_y_ = 0;
  std::array<RowTerm, kMaxWindowArea> terms_;
};

// Covers the rows of all the images with bands, and gives each the scratch of its thread.
void ForEachBand(const KernelArgs& args, const vision::ImageShape& shape,
                 absl::FunctionRef<void(int64_t image, Range rows, std::byte* scratch)> body);

}  // namespace sennit::cpu

#include "compute/cpu/gemm/panels.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace sennit::cpu {

// Panels are as few and then as even as can be: 96 columns are two of 48, not 64 and 32.
Panels::Panels(const Microkernels& isa, size_t taps, size_t depth, size_t columns)
    : isa_(&isa),
      taps_(taps),
      depth_(depth),
      columns_(columns),
      width_(AlignUp(DivideUp(columns, DivideUp(columns, isa.gemm_columns)), isa.lanes)) {}

Packing Panels::MakePacking(Source source, size_t matrices, float scale) const {
  return {
      .format = absl::StrFormat("%s panels %d %dx%dx%dx%d %a", isa_->name, static_cast<int>(source),
                                matrices, taps_, depth_, columns_, scale),
      .floats = matrices * size(),
      .parts = matrices * count(),
      .pack = [*this, source, scale](const float* elements, size_t part, float* packed) {
        const size_t matrix = part / count();
        const size_t panel = part % count();
        Pack(source, elements + (matrix * taps_ * depth_ * columns_), panel, scale,
             packed + (matrix * size()) + Offset(panel));
      }};
}

void Panels::Pack(Source source, const float* matrix, size_t panel, float scale,
                  float* packed) const {
  const Range columns = ColumnsOf(panel);
  const size_t rows = taps_ * depth_;
  const size_t length = RowLength(panel);
  if (columns.size() < length) std::fill_n(packed, rows * length, 0.F);

  if (source == Source::kRowMajor) {
    for (size_t row = 0; row < rows; ++row) {
      std::copy_n(matrix + (row * columns_) + columns.begin, columns.size(),
                  packed + (row * length));
    }
  } else if (taps_ == 1) {
    isa_->transpose(matrix + (columns.begin * rows), rows, columns.size(), rows, packed, length);
  } else {
    for (size_t k = 0; k < depth_; ++k) {
      isa_->transpose(matrix + (columns.begin * rows) + (k * taps_), rows, columns.size(), taps_,
                      packed + (k * length), depth_ * length);
    }
  }

  if (scale != 1) {
    isa_->binary(ops::Binary::Function::kMul, {.data = packed}, {.data = &scale, .repeats = true},
                 1, rows * length, packed);
  }
}

}  // namespace sennit::cpu

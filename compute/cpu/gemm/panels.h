// The packed form of the right-hand matrix of a product.
#pragma once

#include <cstddef>

#include "compute/cpu/microkernels.h"
#include "compute/cpu/packed_operand.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {

// A [taps * depth, columns] matrix cut into panels of columns, which lie one after another. A panel
// is row-major, and its rows are padded with zeros to whole vectors.
class Panels {
 public:
  // How the matrix is stored before packing.
  enum class Source : uint8_t {
    kRowMajor,     // [taps][depth][columns]
    kColumnMajor,  // [columns][depth][taps], as are a convolution's weights
  };

  Panels(const Microkernels& isa, size_t taps, size_t depth, size_t columns);

  const Microkernels& isa() const { return *isa_; }
  size_t taps() const { return taps_; }
  size_t depth() const { return depth_; }
  size_t columns() const { return columns_; }

  size_t count() const { return DivideUp(columns_, width_); }
  Range ColumnsOf(size_t panel) const {
    return {panel * width_, std::min((panel + 1) * width_, columns_)};
  }
  // The rest count floats.
  size_t RowLength(size_t panel) const { return AlignUp(ColumnsOf(panel).size(), isa_->lanes); }
  size_t Offset(size_t panel) const { return panel * width_ * taps_ * depth_; }
  size_t size() const { return AlignUp(columns_, isa_->lanes) * taps_ * depth_; }

  // Packs a run of such matrices, multiplied by `scale`.
  Packing MakePacking(Source source, size_t matrices, float scale = 1) const;
  // Packs one panel of one matrix, at `packed` itself.
  void Pack(Source source, const float* matrix, size_t panel, float scale, float* packed) const;

 private:
  const Microkernels* isa_;
  size_t taps_;
  size_t depth_;
  size_t columns_;
  size_t width_;
};

}  // namespace sennit::cpu

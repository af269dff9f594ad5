// The products that tensor cores take, measured as they take them.
#pragma once

#include "compute/opencl/kernel_builder.h"
#include "compute/opencl/product/problem.h"

namespace sennit::opencl::tensor_core {

inline constexpr int64_t kChunkBytes = 16;
inline constexpr int64_t kStripColumns = 32;
// The packed depth is a multiple of this, and so of every tile's step.
inline constexpr int64_t kLongestStepChunks = 8;

// A product's extents in the units of multiply.cl.
struct ChunkedProduct : ProductProblem {
  // Nothing unless the node is a product with constant weights that the kernel can compute, in a
  // precision that the request allows.
  static std::optional<ChunkedProduct> Of(const KernelRequest& request);

  int64_t chunk_elements() const { return kChunkBytes / static_cast<int64_t>(ElementSize(type)); }
  // Of the taps along one line and their channels, filled up with zeros.
  int64_t line_chunks() const { return DivideUp(x.kernel * channels, chunk_elements()); }
  int64_t depth_chunks() const { return y.kernel * line_chunks(); }
  int64_t strips() const { return DivideUp(columns, kStripColumns); }
  // Of one strip's packed weights.
  int64_t strip_chunks() const {
    return DivideUp(depth_chunks(), kLongestStepChunks) * kLongestStepChunks * kStripColumns;
  }
  // Of the copy that `unfold` makes of a ragged input.
  int64_t unfolded_chunks() const { return images * y.input * x.output * line_chunks(); }
  // Whether pixels of the input, and of the output, end inside a chunk.
  bool has_ragged_input() const { return channels % chunk_elements() != 0; }
  bool has_ragged_output() const { return columns % chunk_elements() != 0; }

  // Of all operands. FP32 is multiplied as TF32.
  DataType type;
};

}  // namespace sennit::opencl::tensor_core

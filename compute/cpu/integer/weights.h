// The weights of an `ops::QuantisedProduct`, packed with their scales, zero points and bias.
#pragma once

#include <memory>

#include "compute/backend.h"
#include "compute/cpu/integer/microkernels.h"

namespace sennit::cpu {

// A run of [taps * depth, columns] matrices, as the node has them.
struct WeightShape {
  enum class Order : uint8_t {
    kRowMajor,     // [depth][columns], with one tap
    kColumnMajor,  // [columns][depth][taps]
  };

  size_t rows() const { return taps * depth; }

  Order order = Order::kColumnMajor;
  size_t matrices = 1;
  size_t taps = 1;
  size_t depth = 0;
  size_t columns = 0;
};

// Constants are packed once, into the weight cache. Anything else is packed by every run, into the
// start of the kernel's scratch memory.
class IntegerWeights {
 public:
  // The `b` of `IntegerGemmBlock`, panel after panel, or the `weights` of `IntegerDepthwiseStrip`.
  enum class Use : uint8_t { kGemm, kDepthwise };

  static absl::StatusOr<IntegerWeights> Create(const KernelRequest& request,
                                               const IntegerMicrokernels& isa, Use use,
                                               const WeightShape& shape);

  const WeightShape& shape() const { return shape_; }
  // The rows of a packed panel.
  size_t padded_rows() const;
  size_t scratch_bytes() const { return cached_ ? 0 : shape_.matrices * MatrixBytes(); }

  // Call once in a run, outside any parallel loop.
  const std::byte* Get(const KernelArgs& args) const;
  // Points `ending` at the channels of one matrix of `packed`, and returns its weights.
  const void* Select(const std::byte* packed, size_t matrix, IntegerEnding& ending) const;

 private:
  // An input with one element, or one per column, or one per column of each matrix.
  struct List {
    size_t count = 0;
    DataType type = DataType::kUndefined;
  };
  struct Sources {
    const uint8_t* weights;
    const uint8_t* zero_points;
    const float* scales;
    const void* bias;
  };
  struct Parts;

  IntegerWeights(const KernelRequest& request, const IntegerMicrokernels& isa, Use use,
                 const WeightShape& shape);

  size_t MatrixBytes() const;
  Parts PartsOf(std::byte* packed, size_t matrix) const;
  void Pack(const Sources& sources, size_t matrix, std::byte* packed) const;
  // These return the sum of what they wrote.
  int32_t PackGemmColumn(const uint8_t* source, size_t column, int8_t* panels) const;
  int32_t PackDepthwiseColumn(const uint8_t* source, int32_t zero_point, int32_t* taps) const;

  const IntegerMicrokernels* isa_;
  Use use_;
  WeightShape shape_;
  // What makes the weights signed.
  uint8_t flip_;
  List zero_points_;
  List scales_;
  List bias_;
  std::shared_ptr<const Buffer> cached_;
};

}  // namespace sennit::cpu

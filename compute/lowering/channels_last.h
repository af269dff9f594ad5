// The backends' own forms of convolution and pooling, on tensors that are [N, spatial..., C].
#pragma once

#include <memory>
#include <vector>

#include "graph/core/graph.h"

namespace sennit {

inline constexpr std::string_view kChannelsLastConv = "lowered.Conv";
inline constexpr std::string_view kChannelsLastConvTranspose = "lowered.ConvTranspose";
inline constexpr std::string_view kChannelsLastPool = "lowered.Pool";

// The `perm` of the Transpose into this layout, and of the one back to ONNX's.
Ints ToChannelsLast(size_t rank);
Ints ToChannelsFirst(size_t rank);

template <typename Extents>
Extents Permute(const Extents& extents, const Ints& permutation) {
  Extents result;
  for (const int64_t axis : permutation) result.push_back(extents[axis]);
  return result;
}

// An ONNX operator whose output and image inputs are channels-last. Weights keep their layout.
class ChannelsLast final : public Operator {
 public:
  ChannelsLast(std::shared_ptr<const Operator> op, std::vector<size_t> image_inputs)
      : op_(std::move(op)), image_inputs_(std::move(image_inputs)) {}

  // The operator inside a channels-last node.
  template <typename Op>
  static const Op& Unwrap(const Node& node) {
    return node.as<ChannelsLast>()->wrapped<Op>();
  }
  template <typename Op>
  const Op& wrapped() const {
    return static_cast<const Op&>(*op_);
  }

  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override {
    return op_->OutputType(output, context);
  }

 private:
  class OnnxInputs;

  std::shared_ptr<const Operator> op_;
  std::vector<size_t> image_inputs_;
};

const OperatorSchema& ChannelsLastConvSchema();
const OperatorSchema& ChannelsLastConvTransposeSchema();
const OperatorSchema& ChannelsLastPoolSchema();

}  // namespace sennit

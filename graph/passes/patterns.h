// What several rules look for, and how they write their results.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/passes/rewriter.h"

namespace sennit::passes {

// Provably the same shape.
inline bool SameDims(const TensorInfo& a, const TensorInfo& b) {
  return a.dims && b.dims && *a.dims == *b.dims;
}

// The elements of a constant list: none if it is omitted, and no list if it is computed.
std::optional<Ints> ConstantList(const Rewriter& rewriter, ValueId value);

// These two accept any node or null, and need its input's rank to be known.
// The input axis of each output axis of a Transpose.
std::optional<Ints> PermutationOf(const Graph& graph, const Node* node);
// All the beginnings and then all the ends of a Pad, if they are constant.
std::optional<Ints> PadsOf(const Rewriter& rewriter, const Node* node);

// `list` in the order in which a Transpose by `perm` puts axes.
Ints Permuted(const Ints& list, const Ints& perm);

// A constant Reshape target that provably turns `source` into the output of `view`, a node whose
// input has the same elements. It is meant for allowzero = 0.
std::optional<Ints> ConstantTarget(const Graph& graph, ValueId source, const Node& view);

// A number per channel, if `constant` is that when broadcast against a tensor of rank `rank` whose
// axis `axis` has `channels` elements, and the broadcast leaves that tensor's shape as it is.
std::optional<std::vector<double>> PerChannel(const Tensor& constant, size_t rank, size_t axis,
                                              int64_t channels);

// No tensor if a number is not finite in `type`: folding would spread it to more results.
Tensor FiniteTensor(DataType type, const Shape& shape, const std::vector<double>& numbers);

// A convolution or matrix product on floats, in its fused form, whose tail can still grow.
struct OpenTail {
  // The producer of `value`, if a fusion may swallow it and it has no activation yet.
  static std::optional<OpenTail> Find(const Rewriter& rewriter, ValueId value);

  ValueId Write(Rewriter& rewriter) const;

  std::string_view op_type;
  Attributes attributes;
  ValueId input = kNoValue;
  ValueId weights = kNoValue;
  ValueId bias = kNoValue;
  ValueId residual = kNoValue;
};

// A Conv or ConvTranspose with constant weights and bias, which can absorb y * scale + shift.
class ConstantConvolution {
 public:
  // The producer of `value`, if a fusion may swallow it.
  static std::optional<ConstantConvolution> Find(const Rewriter& rewriter, ValueId value);

  size_t rank() const { return weights_.rank(); }
  int64_t channels() const;

  // Replaces the node on offer. Each list has a number per output channel, or is empty. Declines
  // to scale weights that another node shares, which would keep two copies of them.
  void Absorb(Rewriter& rewriter, const std::vector<double>& scale,
              const std::vector<double>& shift) const;

 private:
  ConstantConvolution(const Node& node, Tensor weights)
      : node_(&node), weights_(std::move(weights)) {}

  Tensor ScaledWeights(const std::vector<double>& scale) const;

  const Node* node_;
  Tensor weights_;
};

}  // namespace sennit::passes

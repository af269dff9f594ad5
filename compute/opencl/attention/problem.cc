#include "compute/opencl/attention/problem.h"

#include <algorithm>
#include <cmath>

#include "compute/opencl/attention/packed_attention.h"
#include "graph/ops/attention.h"

namespace sennit::opencl::attention {
namespace {

// A [batch, heads, length, size] or [batch, length, heads * size] tensor.
struct Heads {
  Heads(const Shape& shape, std::optional<int64_t> stated_count)
      : count(shape.size() == 3 ? *stated_count : shape[1]),
        length(shape[shape.size() - 2]),
        size(shape.size() == 3 ? shape[2] / count : shape[3]) {
    strides.batch = ElementCount(std::span(shape).subspan(1));
    strides.head = shape.size() == 3 ? size : length * size;
    strides.row = shape.back();
  }

  int64_t count;
  int64_t length;
  int64_t size;
  Strides strides;
};

Heads OperandHeads(const KernelRequest& request, size_t input, std::optional<int64_t> count) {
  const Shape whole = request.shape(input);
  const auto* packed = request.node.as<PackedAttention>();
  if (packed == nullptr) return {whole, count};
  Heads heads({whole[0], whole[1], packed->columns[input].count}, count);
  heads.strides.first = packed->columns[input].first;
  heads.strides.batch = whole[1] * whole[2];
  heads.strides.row = whole[2];
  return heads;
}

// 0 along the axes that are broadcast.
Strides MaskStrides(Shape shape) {
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  const auto stride = [&](size_t axis) -> cl_int {
    return shape[axis] == 1 ? 0 : ElementCount(std::span(shape).subspan(axis + 1));
  };
  return {.batch = stride(0), .head = stride(1), .row = stride(2)};
}

}  // namespace

Problem::Problem(const KernelRequest& request) {
  using enum ops::Attention::Input;
  const auto* packed = request.node.as<PackedAttention>();
  const auto& op =
      static_cast<const ops::Attention&>(packed != nullptr ? *packed->attention : *request.node.op);
  const Heads q = OperandHeads(request, kQuery, op.query_heads);
  const Heads k = OperandHeads(request, kKey, op.key_heads);
  const Heads v = OperandHeads(request, kValue, op.key_heads);
  query = q.strides;
  key = k.strides;
  value = v.strides;
  output = Heads(request.output_shape(), op.query_heads).strides;
  if (request.has(kMask)) mask = MaskStrides(request.shape(kMask));
  heads = q.count;
  heads_per_key = q.count / k.count;
  queries = q.length;
  keys = request.has(kMask) ? request.shape(kMask).back() : k.length;
  key_size = k.size;
  value_size = v.size;
  causal = op.causal ? 1 : 0;
  zero_hidden_rows = op.zero_hidden_rows ? 1 : 0;
  scale = op.scale.value_or(1 / std::sqrt(static_cast<float>(q.size)));
  softcap = op.softcap;
}

bool Problem::IsAligned() const {
  const auto is_aligned = [](const Strides& s) { return s.first % 4 == 0 && s.row % 4 == 0; };
  return key_size % 4 == 0 && value_size % 4 == 0 &&
         std::ranges::all_of(std::array{query, key, value}, is_aligned);
}

}  // namespace sennit::opencl::attention

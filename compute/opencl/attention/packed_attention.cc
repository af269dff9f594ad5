#include "compute/opencl/attention/packed_attention.h"

#include <algorithm>

#include "graph/ops/attention.h"
#include "graph/ops/axes.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/passes/patterns.h"

namespace sennit::opencl::attention {
namespace {

using Columns = PackedAttention::Columns;

// A node's inputs as plain attention expects them.
class UnpackedInputs {
 public:
  UnpackedInputs(const ShapeContext& context, const std::array<Columns, 3>& columns) {
    for (size_t i = 0; i < context.input_count(); ++i) {
      infos_.push_back(context.has(i) ? &context.info(i) : nullptr);
    }
    for (size_t i = 0; i < parts_.size(); ++i) {
      parts_[i] = {.type = context.type(i), .dims = context.dims(i)};
      parts_[i].dims->back() = columns[i].count;
      infos_[i] = &parts_[i];
    }
  }

  ShapeContext With(TensorInfo& output) const { return {infos_, {&output, 1}}; }

 private:
  std::array<TensorInfo, 3> parts_;
  std::vector<const TensorInfo*> infos_;
};

struct Packing {
  ValueId whole = kNoValue;
  std::array<Columns, 3> columns = {};
};

bool HasFixedWidth(const TensorInfo& tensor) {
  return tensor.has_rank(3) && tensor.dims->back().is_number();
}

// The columns of its input 0 that `producer` cuts `part` from, if it is a Slice or Split of those.
std::optional<Columns> ColumnsOf(const Rewriter& rewriter, const Node& producer, ValueId part) {
  const auto width = [&](ValueId value) { return rewriter.info(value).dims->back().number(); };
  const auto is_fixed = [&](ValueId value) { return HasFixedWidth(rewriter.info(value)); };
  if (!std::ranges::all_of(producer.outputs, is_fixed)) return std::nullopt;
  if (const auto* split = producer.as<ops::Split>()) {
    if (ops::AxisIndex(split->axis, 3) != 2) return std::nullopt;
    int64_t first = 0;
    for (size_t i = 0; producer.outputs[i] != part; ++i) first += width(producer.outputs[i]);
    return Columns{first, width(part)};
  }
  if (producer.as<ops::Slice>() == nullptr || !is_fixed(producer.inputs[0])) return std::nullopt;
  const auto list = [&](size_t i) { return passes::ConstantList(rewriter, producer.input(i)); };
  const std::optional<Ints> starts = list(ops::Slice::kStarts);
  const std::optional<Ints> axes = list(ops::Slice::kAxes);
  const std::optional<Ints> steps = list(ops::Slice::kSteps);
  if (!starts || (axes != Ints{2} && axes != Ints{-1}) || (steps != Ints{} && steps != Ints{1})) {
    return std::nullopt;
  }
  const int64_t all = width(producer.inputs[0]);
  const int64_t start = starts->front();
  return Columns{std::clamp<int64_t>(start < 0 ? start + all : start, 0, all), width(part)};
}

std::optional<Packing> FindSlices(const Rewriter& rewriter, const Node& node) {
  Packing packing;
  for (size_t i = 0; i < packing.columns.size(); ++i) {
    const Node* producer = rewriter.Producer(node.inputs[i]);
    if (producer == nullptr) return std::nullopt;
    const std::optional<Columns> columns = ColumnsOf(rewriter, *producer, node.inputs[i]);
    if (!columns || (i > 0 && producer->inputs[0] != packing.whole)) return std::nullopt;
    packing.whole = producer->inputs[0];
    packing.columns[i] = *columns;
  }
  return packing;
}

// A product with a constant matrix and at most a constant bias, which only attention reads.
const Node* FindProjection(const Rewriter& rewriter, ValueId value) {
  using enum ops::MatMul::Input;
  const Node* node = rewriter.FusableProducer(value);
  const auto* op = node != nullptr ? node->as<ops::MatMul>() : nullptr;
  if (op == nullptr || op->activation || op->alpha != 1 || op->transpose_b) return nullptr;
  const Tensor& matrix = rewriter.constant(node->inputs[kB]);
  const bool is_plain = matrix && matrix.rank() == 2 && node->input(kResidual) == kNoValue &&
                        (node->input(kBias) == kNoValue || rewriter.constant(node->inputs[kBias]));
  return is_plain && HasFixedWidth(rewriter.info(value)) ? node : nullptr;
}

// The constants at one input of the projections, side by side. Zeros stand for an omitted one.
ValueId JoinConstants(Rewriter& rewriter, const std::array<const Node*, 3>& projections,
                      size_t input, const Packing& packing, const Shape& shape) {
  const DataType type = rewriter.info(projections[0]->inputs[ops::MatMul::kB]).type;
  const absl::StatusOr<Tensor> joined = Tensor::Allocate(type, shape);
  if (!joined.ok()) {
    rewriter.Fail(joined.status());
    return kNoValue;
  }
  std::ranges::fill(joined->bytes(), std::byte{0});
  const size_t size = ElementSize(type);
  for (size_t i = 0; i < projections.size(); ++i) {
    const std::span<const std::byte> part = rewriter.constant(projections[i]->input(input)).bytes();
    const auto [first, count] = packing.columns[i];
    for (size_t row = 0; row * count * size < part.size(); ++row) {
      std::ranges::copy(part.subspan(row * count * size, count * size),
                        joined->bytes().begin() + (((row * shape.back()) + first) * size));
    }
  }
  return rewriter.Constant(*joined);
}

std::optional<Packing> JoinProjections(Rewriter& rewriter, const Node& node) {
  using enum ops::MatMul::Input;
  std::array<const Node*, 3> projections{};
  Packing packing;
  int64_t width = 0;
  for (size_t i = 0; i < projections.size(); ++i) {
    projections[i] = FindProjection(rewriter, node.inputs[i]);
    if (projections[i] == nullptr || projections[i]->inputs[kA] != projections[0]->inputs[kA]) {
      return std::nullopt;
    }
    packing.columns[i] = {width, rewriter.info(node.inputs[i]).dims->back().number()};
    width += packing.columns[i].count;
  }
  const int64_t depth = rewriter.constant(projections[0]->inputs[kB]).shape()[0];
  const ValueId matrix = JoinConstants(rewriter, projections, kB, packing, {depth, width});
  const ValueId bias = JoinConstants(rewriter, projections, kBias, packing, {width});
  packing.whole = rewriter.Add(ops::kFusedMatMul, {projections[0]->inputs[kA], matrix, bias});
  return packing;
}

void PackOperands(Rewriter& rewriter, const Node& node) {
  static const OperatorSchema kSchema{
      .name = kPackedAttention,
      .types = kFloatTypes,
      .inputs = {kData, kData, kData, Optional(Of(kFixedSizeTypes)), Optional(kData),
                 Optional(kData), Optional(Of(DataType::kInt64))}};
  if (node.as<ops::Attention>() == nullptr) return;
  std::optional<Packing> packing = FindSlices(rewriter, node);
  if (!packing) packing = JoinProjections(rewriter, node);
  if (!packing) return;
  auto op = std::make_shared<PackedAttention>();
  op->attention = node.op;
  op->columns = packing->columns;
  Node packed = node;
  packed.schema = &kSchema;
  packed.op = std::move(op);
  std::fill_n(packed.inputs.begin(), packing->columns.size(), packing->whole);
  rewriter.Replace(rewriter.AddNode(std::move(packed)));
}

}  // namespace

absl::Status PackedAttention::InferShapes(ShapeContext& context) const {
  const UnpackedInputs inputs(context, columns);
  TensorInfo output{.type = context.output(0).type};
  ShapeContext unpacked = inputs.With(output);
  SENNIT_RETURN_IF_ERROR(attention->InferShapes(unpacked));
  context.SetDims(0, *output.dims);
  return absl::OkStatus();
}

double PackedAttention::Flops(const ShapeContext& context) const {
  TensorInfo output = context.output(0);
  return attention->Flops(UnpackedInputs(context, columns).With(output));
}

absl::Status PackAttentionOperands(Graph& graph) { return Rewrite(graph, PackOperands).status(); }

}  // namespace sennit::opencl::attention

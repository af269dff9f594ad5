#include "graph/ops/matmul.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

absl::Status CheckProductDepth(const ShapeContext& context, Dim a_depth, Dim b_depth) {
  if (!Conflict(a_depth, b_depth)) return absl::OkStatus();
  return Invalid("expected equal inner extents, got %d in A %s and %d in B %s", a_depth.number(),
                 ToString(context.dims(0)), b_depth.number(), ToString(context.dims(1)));
}

Dims MatrixBatchDims(const Dims& dims) {
  return dims.size() > 2 ? Dims(dims.begin(), dims.end() - 2) : Dims();
}

}  // namespace

MatMul::MatMul(bool fused, AttributeReader& attributes) {
  if (!fused) return;
  transpose_b = attributes.Flag("transB");
  alpha = attributes.Get<float>("alpha", 1);
  activation = Activation::Read(attributes);
}

absl::Status MatMul::InferShapes(ShapeContext& context) const {
  const Dims& a = context.dims(kA);
  const Dims& b = context.dims(kB);
  SENNIT_RETURN_IF_ERROR(CheckMinRank("A", a, 1));
  SENNIT_RETURN_IF_ERROR(CheckMinRank("B", b, 1));
  Dim depth = b.back();
  Dim columns = b.size() > 1 ? b[b.size() - 2] : Dim(1);
  if (b.size() > 1 && !transpose_b) std::swap(depth, columns);
  SENNIT_RETURN_IF_ERROR(CheckProductDepth(context, a.back(), depth));

  SENNIT_ASSIGN_OR_RETURN(Dims output, Broadcast(MatrixBatchDims(a), MatrixBatchDims(b)));
  if (a.size() > 1) output.push_back(a[a.size() - 2]);
  if (b.size() > 1) output.push_back(columns);
  SENNIT_RETURN_IF_ERROR(CheckDims("a bias", context, kBias, {columns}));
  SENNIT_RETURN_IF_ERROR(CheckDims("a residual", context, kResidual, output));
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

double MatMul::Flops(const ShapeContext& context) const {
  return 2 * Volume(*context.output(0).dims) *
         static_cast<double>(context.dims(kA).back().number());
}

Gemm::Gemm(AttributeReader& attributes)
    : transpose_a(attributes.Flag("transA")),
      transpose_b(attributes.Flag("transB")),
      alpha(attributes.Get<float>("alpha", 1)),
      beta(attributes.Get<float>("beta", 1)) {}

absl::Status Gemm::InferShapes(ShapeContext& context) const {
  Dims a = context.dims(0);
  Dims b = context.dims(1);
  SENNIT_RETURN_IF_ERROR(CheckRank("A", a, 2));
  SENNIT_RETURN_IF_ERROR(CheckRank("B", b, 2));
  if (transpose_a) std::swap(a[0], a[1]);
  if (transpose_b) std::swap(b[0], b[1]);
  SENNIT_RETURN_IF_ERROR(CheckProductDepth(context, a[1], b[0]));
  const Dims output = {a[0], b[1]};
  if (context.has(2)) SENNIT_RETURN_IF_ERROR(CheckBroadcastsTo("C", context.dims(2), output));
  context.SetDims(0, output);
  return absl::OkStatus();
}

double Gemm::Flops(const ShapeContext& context) const {
  return 2 * Volume(context.dims(0)) * static_cast<double>((*context.output(0).dims)[1].number());
}

void AddMatMulSchemas(Schemas& schemas) {
  constexpr TypeSet kTypes =
      kFloatTypes | kIndexTypes | TypeSet{DataType::kUint32, DataType::kUint64};
  schemas.push_back({.name = "MatMul",
                     .types = kTypes,
                     .inputs = {kData, kData},
                     .create = Create<MatMul, false>});
  schemas.push_back({.name = kFusedMatMul,
                     .types = kFloatTypes,
                     .inputs = {kData, kData, Optional(kData), Optional(kData)},
                     .create = Create<MatMul, true>});
  schemas.push_back({.name = "Gemm",
                     .types = kTypes,
                     .inputs = {kData, kData, Optional(kData)},
                     .create = Create<Gemm>});
}

}  // namespace sennit::ops

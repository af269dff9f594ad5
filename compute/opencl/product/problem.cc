#include "compute/opencl/product/problem.h"

#include <algorithm>

#include "compute/lowering/channels_last.h"
#include "compute/lowering/quantised_layout.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "graph/ops/quantised_arithmetic.h"

namespace sennit::opencl {
namespace {

// Convolutions and matrix products have these at the same positions.
void ReadBiasAndResidual(const KernelRequest& request, ProductProblem& problem) {
  if (request.has(ops::Conv::kBias)) problem.bias = ops::Conv::kBias;
  if (request.has(ops::Conv::kResidual)) problem.residual = ops::Conv::kResidual;
}

ProductProblem DescribeConvSums(const KernelRequest& request, const ops::Conv& op) {
  const Shape input = request.shape(ops::Conv::kInput);
  const Shape weights = request.shape(ops::Conv::kWeights);
  const ops::WindowGeometry geometry =
      op.Geometry(Permute(input, ToChannelsFirst(input.size())), weights);
  ProductProblem problem;
  problem.is_convolution = true;
  problem.images = input[0];
  if (geometry.size() == 2) problem.y = geometry[0];
  problem.x = geometry.back();
  problem.groups = problem.weight_matrices = op.group;
  problem.channels = weights[1];
  problem.columns = weights[0] / op.group;
  problem.weight_channel_stride = problem.taps();
  problem.weight_column_stride = problem.depth();
  return problem;
}

ProductProblem DescribeConv(const KernelRequest& request) {
  const auto& op = ChannelsLast::Unwrap<ops::Conv>(request.node);
  ProductProblem problem = DescribeConvSums(request, op);
  problem.activation = op.activation;
  ReadBiasAndResidual(request, problem);
  return problem;
}

// Removes and returns the last extent. A missing axis has extent 1.
int64_t PopExtent(Shape& shape) {
  if (shape.empty()) return 1;
  const int64_t extent = shape.back();
  shape.pop_back();
  return extent;
}

std::vector<ProductProblem::Pair> BroadcastBatch(Shape a, Shape b) {
  std::vector<ProductProblem::Pair> batch{{0, 0}};
  for (int64_t a_stride = 1, b_stride = 1; !a.empty() || !b.empty();) {
    const int64_t a_extent = PopExtent(a);
    const int64_t b_extent = PopExtent(b);
    const size_t inner = batch.size();
    for (int64_t i = 1; i < std::max(a_extent, b_extent); ++i) {
      const auto a_offset = static_cast<int32_t>(a_extent == 1 ? 0 : i * a_stride);
      const auto b_offset = static_cast<int32_t>(b_extent == 1 ? 0 : i * b_stride);
      for (size_t j = 0; j < inner; ++j) {
        batch.push_back({batch[j].a + a_offset, batch[j].b + b_offset});
      }
    }
    a_stride *= a_extent;
    b_stride *= b_extent;
  }
  return batch;
}

ProductProblem DescribeMatrices(Shape a, Shape b, bool transpose_b) {
  ProductProblem problem;
  problem.channels = PopExtent(a);
  problem.images = PopExtent(a);
  // A vector is one row of a transposed B.
  const bool transposed = transpose_b || b.size() == 1;
  const int64_t inner = PopExtent(b);
  const int64_t outer = PopExtent(b);
  problem.columns = transposed ? outer : inner;
  problem.weight_channel_stride = transposed ? 1 : inner;
  problem.weight_column_stride = transposed ? inner : 1;
  problem.weight_matrices = ElementCount(b);
  if (problem.weight_matrices == 1) {
    problem.images *= ElementCount(a);
  } else {
    problem.batch = BroadcastBatch(a, b);
  }
  return problem;
}

ProductProblem DescribeMatMul(const KernelRequest& request, const ops::MatMul& op) {
  ProductProblem problem = DescribeMatrices(request.shape(0), request.shape(1), op.transpose_b);
  problem.alpha = op.alpha;
  problem.activation = op.activation;
  ReadBiasAndResidual(request, problem);
  return problem;
}

ProductProblem DescribeGemm(const KernelRequest& request, const ops::Gemm& op) {
  constexpr size_t kC = 2;
  Shape a = request.shape(0);
  if (op.transpose_a) std::swap(a[0], a[1]);
  ProductProblem problem = DescribeMatrices(a, request.shape(1), op.transpose_b);
  problem.alpha = op.alpha;
  problem.transpose_a = op.transpose_a;
  if (!request.has(kC)) return problem;
  Shape c = request.shape(kC);
  const int64_t columns = PopExtent(c);
  const int64_t rows = PopExtent(c);
  const bool whole_rows = op.beta == 1 && columns == problem.columns;
  if (whole_rows && rows == 1) {
    problem.bias = kC;
  } else if (whole_rows) {
    problem.residual = kC;
  } else {
    problem.addend = {op.beta, rows == 1 ? 0 : columns, columns == 1 ? 0 : 1};
  }
  return problem;
}

}  // namespace

std::optional<ProductProblem> ProductProblem::Of(const KernelRequest& request) {
  const Node& node = request.node;
  if (node.op_type() == kChannelsLastConv) return DescribeConv(request);
  if (const auto* op = node.as<ops::MatMul>()) return DescribeMatMul(request, *op);
  if (const auto* op = node.as<ops::Gemm>()) return DescribeGemm(request, *op);
  return std::nullopt;
}

std::optional<ProductProblem> ProductProblem::OfQuantised(const KernelRequest& request) {
  const Node& node = request.node;
  if (node.op_type() == kChannelsLastIntegerConv) {
    return DescribeConvSums(request, ChannelsLast::Unwrap<ops::QuantisedConv>(node).conv);
  }
  const auto* op = node.as<ops::QuantisedMatMul>();
  if (op == nullptr) return std::nullopt;
  return DescribeMatrices(request.shape(0), request.shape(1), op->matmul.transpose_b);
}

bool ProductProblem::is_pointwise() const {
  const auto is_identity = [](const ops::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  };
  return is_identity(y) && is_identity(x);
}

}  // namespace sennit::opencl

#include "compute/opencl/tensor_core/chunked_product.h"

namespace sennit::opencl::tensor_core {
namespace {

bool SuitsTensorCores(const ChunkedProduct& product) {
  // Offsets are 32-bit, and a launch has at most 65535 groups along its last axis.
  constexpr int64_t kMostChunks = int64_t{1} << 30;
  constexpr int64_t kMostGroups = 65535;
  if (!product.batch.empty() || product.is_irregular() || product.alpha != 1) return false;
  if (product.depth() == 0 || product.y.input * product.x.input == 0) return false;
  if (product.rows() == 0 || product.columns == 0) return false;
  const bool is_ragged = product.has_ragged_input() || product.has_ragged_output();
  if (product.groups > (is_ragged ? 1 : kMostGroups)) return false;
  return product.groups * product.strips() * product.strip_chunks() < kMostChunks &&
         (!product.has_ragged_input() || product.unfolded_chunks() < kMostChunks);
}

}  // namespace

std::optional<ChunkedProduct> ChunkedProduct::Of(const KernelRequest& request) {
  const std::optional<ProductProblem> problem = ProductProblem::Of(request);
  if (!problem || !request.weight(1)) return std::nullopt;
  ChunkedProduct product{*problem, request.type(0)};
  // TF32 has FP16's precision, and so serves the products that were out of its range.
  const Precision precision = request.options.precision;
  const bool allows_tf32 = precision == Precision::kTf32 || precision == Precision::kF16;
  const bool has_type =
      product.type == DataType::kFloat16 || (product.type == DataType::kFloat32 && allows_tf32);
  if (!has_type || !SuitsTensorCores(product)) return std::nullopt;
  return product;
}

}  // namespace sennit::opencl::tensor_core

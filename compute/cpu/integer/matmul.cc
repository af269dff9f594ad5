// Quantised matrix products whose input has one scale and zero point.
#include <algorithm>

#include "compute/cpu/integer/factories.h"
#include "compute/cpu/integer/float_tail.h"
#include "compute/cpu/integer/product.h"

namespace sennit::cpu {
namespace {

class IntegerMatMul final : public IntegerGemm {
 public:
  IntegerMatMul(const Microkernels& isa, const KernelRequest& request,
                const ops::QuantisedMatMul& op, const ops::Activation& activation,
                IntegerWeights weights, size_t rows, size_t columns)
      : IntegerGemm(isa, "int8 matmul", request, op, std::move(weights),
                    {.rows = rows, .output_stride = columns, .product_stride = rows * columns}),
        activation_(activation),
        rows_(rows) {
    if (request.has(MatMulWithFloatTail::kResidual)) {
      traits_.in_place_inputs = {MatMulWithFloatTail::kResidual};
    }
  }

  absl::Status Run(const KernelArgs& args) const override {
    const auto find_rows = [&](const GemmTask& task, uint8_t* /*buffer*/) -> Rows {
      const size_t depth = weights_.shape().depth;
      const size_t row = (task.product * rows_) + task.rows.begin;
      return {args.input<uint8_t>(ops::QuantisedProduct::kInput) + (row * depth), depth};
    };
    Multiply(args, find_rows, {args.input<float>(MatMulWithFloatTail::kResidual), activation_});
    return absl::OkStatus();
  }

 private:
  ops::Activation activation_;
  // Of each product.
  size_t rows_;
};

// Whether the node has one matrix of weights, or one for each matrix of the input, and the scales
// and zero points that `IntegerGemm` handles.
bool IsPlainProduct(const KernelRequest& request) {
  using enum ops::QuantisedProduct::Input;
  for (const size_t input : {kInputScale, kWeightScale, kOutputScale}) {
    if (request.has(input) && request.type(input) != DataType::kFloat32) return false;
  }
  for (const size_t input : {kInputScale, kInputZeroPoint}) {
    if (request.has(input) && ElementCount(request.shape(input)) != 1) return false;
  }
  const Shape a = request.shape(kInput);
  const Shape b = request.shape(kWeights);
  if (b.size() <= 2) return b.size() == 2;
  for (const size_t input : {kWeightScale, kWeightZeroPoint}) {
    if (request.has(input) && request.shape(input).size() > 1) return false;
  }
  return a.size() == b.size() && std::equal(a.begin(), a.end() - 2, b.begin());
}

}  // namespace

MaybeKernel CreateIntegerMatMul(const KernelRequest& request, const Microkernels& isa) {
  if (!IsPlainProduct(request)) return nullptr;
  const auto* tail = request.node.as<MatMulWithFloatTail>();
  const auto& op = tail != nullptr ? tail->matmul() : *request.node.as<ops::QuantisedMatMul>();
  const Shape b = request.shape(ops::QuantisedProduct::kWeights);
  const Shape output = request.output_shape();
  const WeightShape shape{
      .order =
          op.matmul.transpose_b ? WeightShape::Order::kColumnMajor : WeightShape::Order::kRowMajor,
      .matrices = static_cast<size_t>(ElementCount(std::span(b).first(b.size() - 2))),
      .depth = static_cast<size_t>(request.shape(ops::QuantisedProduct::kInput).back()),
      .columns = static_cast<size_t>(output.back())};
  SENNIT_ASSIGN_OR_RETURN(
      IntegerWeights weights,
      IntegerWeights::Create(request, *isa.integer, IntegerWeights::Use::kGemm, shape));
  return std::make_unique<IntegerMatMul>(
      isa, request, op, tail != nullptr ? tail->activation : ops::Activation(), std::move(weights),
      ElementCount(output) / shape.columns / shape.matrices, shape.columns);
}

}  // namespace sennit::cpu

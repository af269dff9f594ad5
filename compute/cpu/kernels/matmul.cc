// MatMul, FusedMatMul and Gemm.
#include "graph/ops/matmul.h"

#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/gemm.h"
#include "compute/cpu/half/product.h"
#include "compute/cpu/kernels/factories.h"
#include "compute/cpu/kernels/strided_loop.h"

namespace sennit::cpu {
namespace {

struct MatMulProblem {
  Shape a;
  Shape b;
  bool transpose_b = false;
  float alpha = 1;
  ops::Activation activation;
  // The positions of these inputs. By default, past the end.
  size_t bias = SIZE_MAX;
  size_t residual = SIZE_MAX;
};

class MatMulKernel final : public IsaKernel {
 public:
  // `batch` gives the matrices of A and B in each product.
  MatMulKernel(const MatMulProblem& problem, StridedLoop batch, size_t rows, const Panels& panels,
               PackedOperand b)
      : IsaKernel(panels.isa(), "gemm"),
        problem_(problem),
        batch_(std::move(batch)),
        rows_(rows),
        panels_(panels),
        b_(std::move(b)) {
    traits_.scratch_bytes = b_.scratch_bytes();
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float* packed = b_.Get(args);
    ForEachGemmTask(args.pool, panels_, batch_.count(), rows_, [&](const GemmTask& task, int) {
      const auto [a, b] = batch_.At(task.product);
      const size_t offset = ((task.product * rows_) + task.rows.begin) * panels_.columns();
      Multiply(panels_, task,
               {.a = args.input<float>(0) + ((a * rows_ + task.rows.begin) * panels_.depth()),
                .a_stride = panels_.depth(),
                .packed_b = packed + (b * panels_.size()),
                .c = args.output<float>() + offset,
                .c_stride = panels_.columns(),
                .bias = args.input<float>(problem_.bias),
                .residual = OffsetOrNull(args.input<float>(problem_.residual), offset),
                .activation = problem_.activation});
    });
    return absl::OkStatus();
  }

 private:
  MatMulProblem problem_;
  StridedLoop batch_;
  size_t rows_;
  Panels panels_;
  PackedOperand b_;
};

// Removes and returns the last extent. A vector's missing axis is 1.
size_t PopExtent(Shape& shape) {
  if (shape.empty()) return 1;
  const size_t extent = shape.back();
  shape.pop_back();
  return extent;
}

MaybeKernel CreateProduct(const KernelRequest& request, const Microkernels& isa,
                          const MatMulProblem& problem) {
  if (request.type(0) != DataType::kFloat32) return nullptr;
  Shape a = problem.a;
  Shape b = problem.b;
  const size_t depth = PopExtent(a);
  size_t rows = PopExtent(a);
  // A vector is one row of a transposed B.
  const bool transposed = problem.transpose_b || b.size() == 1;
  const size_t inner = PopExtent(b);
  const size_t outer = PopExtent(b);
  const auto source = transposed ? Panels::Source::kColumnMajor : Panels::Source::kRowMajor;

  StridedLoop batch;
  if (ElementCount(b) == 1) {
    rows *= ElementCount(a);  // With one B, the matrices of A are one tall matrix.
    MaybeKernel half = CreateHalfProduct(
        request, isa,
        {.window = {{static_cast<int64_t>(rows), static_cast<int64_t>(depth)}, {ops::WindowAxis{}}},
         .output_channels = transposed ? outer : inner,
         .source = source,
         .scale = problem.alpha,
         .activation = problem.activation,
         .bias = problem.bias,
         .residual = problem.residual});
    if (!half.ok() || *half != nullptr) return half;
  } else {
    Shape products = request.output_shape();
    products.resize(std::max(a.size(), b.size()));
    batch = StridedLoop::Broadcasting(products, a, b);
  }

  const Panels panels(isa, 1, depth, transposed ? outer : inner);
  SENNIT_ASSIGN_OR_RETURN(
      PackedOperand packed,
      PackedOperand::Create(request, 1,
                            panels.MakePacking(source, ElementCount(b), problem.alpha)));
  return std::make_unique<MatMulKernel>(problem, std::move(batch), rows, panels, std::move(packed));
}

}  // namespace

MaybeKernel CreateMatMul(const KernelRequest& request, const Microkernels& isa) {
  const auto& op = *request.node.as<ops::MatMul>();
  return CreateProduct(request, isa,
                       {.a = request.shape(ops::MatMul::kA),
                        .b = request.shape(ops::MatMul::kB),
                        .transpose_b = op.transpose_b,
                        .alpha = op.alpha,
                        .activation = op.activation,
                        .bias = ops::MatMul::kBias,
                        .residual = ops::MatMul::kResidual});
}

// Covers a C that is a bias or a residual.
MaybeKernel CreateGemm(const KernelRequest& request, const Microkernels& isa) {
  constexpr size_t kC = 2;
  const auto& op = *request.node.as<ops::Gemm>();
  if (op.transpose_a) return nullptr;
  MatMulProblem problem{.a = request.shape(0),
                        .b = request.shape(1),
                        .transpose_b = op.transpose_b,
                        .alpha = op.alpha};
  if (request.has(kC)) {
    if (op.beta != 1) return nullptr;
    const Shape c = request.shape(kC);
    const Shape output = request.output_shape();
    if (c == Shape{output[1]} || c == Shape{1, output[1]}) {
      problem.bias = kC;
    } else if (c == output) {
      problem.residual = kC;
    } else {
      return nullptr;
    }
  }
  return CreateProduct(request, isa, problem);
}

}  // namespace sennit::cpu

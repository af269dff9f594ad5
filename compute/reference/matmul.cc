#include "graph/ops/matmul.h"

#include <utility>

#include "compute/reference/activation.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

// A stack of row-major matrices.
template <typename T>
struct Matrices {
  // `tensor` has rank 2 or more.
  Matrices(const Tensor& tensor, bool transpose)
      : elements(ToVector<T>(tensor)),
        batch(tensor.shape().begin(), tensor.shape().end() - 2),
        rows(tensor.shape()[batch.size()]),
        columns(tensor.shape().back()) {
    if (!transpose) return;
    elements = Take(elements, TransposeOffsets({ElementCount(batch), rows, columns}, {0, 2, 1}));
    std::swap(rows, columns);
  }

  std::vector<T> elements;
  Shape batch;
  int64_t rows;
  int64_t columns;
};

// The leading axes of `output` are those that the two batches broadcast to.
template <typename T>
std::vector<T> Multiply(const Matrices<T>& a, const Matrices<T>& b, const Shape& output) {
  const Shape batch(output.begin(), output.begin() + std::max(a.batch.size(), b.batch.size()));
  const Offsets a_matrix = BroadcastOffsets(a.batch, batch);
  const Offsets b_matrix = BroadcastOffsets(b.batch, batch);
  std::vector<T> product(ElementCount(output));
  T* sums = product.data();
  for (size_t matrix = 0; matrix < a_matrix.size(); ++matrix) {
    for (int64_t i = 0; i < a.rows; ++i, sums += b.columns) {
      for (int64_t k = 0; k < a.columns; ++k) {
        const T factor = a.elements[(((a_matrix[matrix] * a.rows) + i) * a.columns) + k];
        const T* row = &b.elements[((b_matrix[matrix] * b.rows) + k) * b.columns];
        for (int64_t j = 0; j < b.columns; ++j) sums[j] += factor * row[j];
      }
    }
  }
  return product;
}

template <typename T>
std::vector<T> MatMulProduct(const ops::MatMul& op, const Call& call) {
  const Tensor& a = call.inputs[ops::MatMul::kA];
  const Tensor& b = call.inputs[ops::MatMul::kB];
  return Multiply(Matrices<T>(a.rank() == 1 ? a.Reshaped({1, a.shape()[0]}) : a, false),
                  Matrices<T>(b.rank() == 1 ? b.Reshaped({b.shape()[0], 1}) : b,
                              op.transpose_b && b.rank() > 1),
                  call.outputs[0].shape());
}

absl::Status RunMatMul(const ops::MatMul& op, const Call& call) {
  if (kIntegerTypes.contains(call.outputs[0].type())) {
    // Unsigned sums wrap, and have the same bits as signed ones.
    Store(MatMulProduct<uint64_t>(op, call), call.outputs[0]);
    return absl::OkStatus();
  }
  std::vector<double> y = MatMulProduct<double>(op, call);
  for (double& sum : y) sum *= op.alpha;
  if (call.has(ops::MatMul::kBias)) {
    const std::vector<double> bias = ToVector<double>(call.inputs[ops::MatMul::kBias]);
    for (size_t i = 0; i < y.size(); ++i) y[i] += bias[i % bias.size()];
  }
  StoreActivated(std::move(y), op.activation, call, ops::MatMul::kResidual);
  return absl::OkStatus();
}

// Integers too are computed as doubles, since alpha and beta are floats.
absl::Status RunGemm(const ops::Gemm& op, const Call& call) {
  const Shape& shape = call.outputs[0].shape();
  std::vector<double> y = Multiply(Matrices<double>(call.inputs[0], op.transpose_a),
                                   Matrices<double>(call.inputs[1], op.transpose_b), shape);
  for (double& sum : y) sum *= op.alpha;
  if (call.has(2) && op.beta != 0) {
    const std::vector<double> c = BroadcastTo<double>(call.inputs[2], shape);
    for (size_t i = 0; i < y.size(); ++i) y[i] += op.beta * c[i];
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddMatMul(Implementations& implementations) {
  AddEach(implementations, {"MatMul", ops::kFusedMatMul}, RunMatMul);
  implementations.Add("Gemm", RunGemm);
}

}  // namespace sennit::reference

#include "graph/ops/linear_algebra.h"

#include <algorithm>

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

using EinsumTerm = ops::Einsum::Term;

struct LabelledTensor {
  Tensor tensor;
  EinsumTerm labels;
};

Shape LabelExtents(const ops::Einsum::Binding& binding, const EinsumTerm& labels) {
  Shape shape;
  for (const char label : labels) shape.push_back(binding.extents.at(label).number());
  return shape;
}

// Where each combination of values of `labels` lies in `operand`.
Offsets LabelOffsets(const ops::Einsum::Binding& binding, const LabelledTensor& operand,
                     const EinsumTerm& labels) {
  const Shape& shape = operand.tensor.shape();
  const Shape strides = Strides(shape);
  Shape steps(labels.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t at = labels.find(operand.labels[axis]);
    if (at != EinsumTerm::npos && shape[axis] != 1) steps[at] += strides[axis];
  }
  return StridedOffsets(LabelExtents(binding, labels), steps);
}

// Multiplies two operands and sums over the labels that are not in `needed`, whose order the
// result's axes take.
template <typename T>
absl::StatusOr<LabelledTensor> Contract(const ops::Einsum::Binding& binding,
                                        const LabelledTensor& a, const LabelledTensor& b,
                                        const EinsumTerm& needed) {
  const auto has = [](const EinsumTerm& term, char label) {
    return term.find(label) != EinsumTerm::npos;
  };
  const EinsumTerm present = a.labels + b.labels;
  EinsumTerm kept;
  EinsumTerm summed;
  for (const char label : needed) {
    if (has(present, label) && !has(kept, label)) kept += label;
  }
  for (const char label : present) {
    if (!has(kept, label) && !has(summed, label)) summed += label;
  }
  SENNIT_RETURN_IF_ERROR(CheckShape(LabelExtents(binding, summed)));
  SENNIT_ASSIGN_OR_RETURN(const Tensor result,
                          Tensor::Allocate(DataTypeOf<T>(), LabelExtents(binding, kept)));
  const std::vector<T> x = ToVector<T>(a.tensor);
  const std::vector<T> y = ToVector<T>(b.tensor);
  const Offsets x_starts = LabelOffsets(binding, a, kept);
  const Offsets y_starts = LabelOffsets(binding, b, kept);
  const Offsets x_terms = LabelOffsets(binding, a, summed);
  const Offsets y_terms = LabelOffsets(binding, b, summed);
  for (size_t i = 0; i < x_starts.size(); ++i) {
    T sum{};
    for (size_t k = 0; k < x_terms.size(); ++k) {
      sum = Plus(sum, Times(x[x_starts[i] + x_terms[k]], y[y_starts[i] + y_terms[k]]));
    }
    result.elements<T>()[i] = sum;
  }
  return LabelledTensor{result, kept};
}

// Takes in one operand at a time, so that a chain of products costs no more than its links.
absl::Status RunEinsum(const ops::Einsum& op, const Call& call) {
  std::vector<Dims> dims;
  for (const Tensor& input : call.inputs) dims.push_back(ToDims(input.shape()));
  SENNIT_ASSIGN_OR_RETURN(const ops::Einsum::Binding binding, op.Bind(dims));
  const auto contract =
      kFloatTypes.contains(call.inputs[0].type()) ? Contract<double> : Contract<uint64_t>;
  LabelledTensor product{Tensor::Scalar<int64_t>(1), ""};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    EinsumTerm needed = binding.output;
    for (size_t later = i + 1; later < call.inputs.size(); ++later) needed += binding.inputs[later];
    SENNIT_ASSIGN_OR_RETURN(
        product, contract(binding, product, {call.inputs[i], binding.inputs[i]}, needed));
  }
  ConvertElements(product.tensor, call.outputs[0]);
  return absl::OkStatus();
}

// Gaussian elimination with partial pivoting, in place.
double Determinant(double* matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix + (index * size); };
  double determinant = 1;
  for (int64_t column = 0; column < size; ++column) {
    int64_t pivot = column;
    for (int64_t i = column + 1; i < size; ++i) {
      if (!(std::abs(row(i)[column]) <= std::abs(row(pivot)[column]))) pivot = i;
    }
    if (pivot != column) {
      std::swap_ranges(row(pivot), row(pivot + 1), row(column));
      determinant = -determinant;
    }
    determinant *= row(column)[column];
    if (row(column)[column] == 0) continue;
    for (int64_t i = column + 1; i < size; ++i) {
      const double factor = row(i)[column] / row(column)[column];
      for (int64_t j = column + 1; j < size; ++j) row(i)[j] -= factor * row(column)[j];
    }
  }
  return determinant;
}

absl::Status RunDet(const ops::Det& /*op*/, const Call& call) {
  const int64_t size = call.inputs[0].shape().back();
  std::vector<double> matrices = ToVector<double>(call.inputs[0]);
  std::vector<double> results(call.outputs[0].element_count());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = Determinant(matrices.data() + (i * size * size), size);
  }
  Store(results, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddLinearAlgebra(Implementations& implementations) {
  implementations.Add("Einsum", RunEinsum);
  implementations.Add("Det", RunDet);
}

}  // namespace sennit::reference

// Matrix products and convolutions, described alike.
#pragma once

#include <optional>
#include <vector>

#include "compute/backend.h"
#include "graph/ops/activation.h"
#include "graph/ops/window.h"

namespace sennit::opencl {

// y = activation(alpha * A B + bias + residual), where A is input 0 and B is input 1.
//
// A convolution's A is [images, y.input, x.input, groups * channels] and its output is
// [images, y.output, x.output, groups * columns]. Each group is a product with a row for each
// output pixel and a depth of [y.kernel, x.kernel, channels]. A signal is an image of one row.
//
// A matrix product has the same form, with an image of one pixel for each row.
struct ProductProblem {
  // Nothing unless the node is a MatMul, FusedMatMul, Gemm or lowered.Conv.
  static std::optional<ProductProblem> Of(const KernelRequest& request);
  // The same for an `ops::QuantisedProduct`, of which it describes only the sums.
  static std::optional<ProductProblem> OfQuantised(const KernelRequest& request);

  int64_t taps() const { return y.kernel * x.kernel; }
  int64_t rows() const { return images * y.output * x.output; }
  // May be 0.
  int64_t depth() const { return taps() * channels; }
  int64_t products() const { return batch.empty() ? 1 : std::ssize(batch); }
  // Whether row r of A is pixel r of the input, as in a matrix product.
  bool is_pointwise() const;
  // Whether it has a Gemm's transposed A or odd C, which most kernels need rewritten first.
  bool is_irregular() const { return transpose_a || addend.has_value(); }

  // Where an element lies in input 1. `matrix` is the group, or one of `Pair::b`.
  int64_t WeightIndex(int64_t matrix, int64_t tap, int64_t channel, int64_t column) const {
    return (matrix * depth() * columns) + tap + (channel * weight_channel_stride) +
           (column * weight_column_stride);
  }

  bool is_convolution = false;
  int64_t images = 1;
  ops::WindowAxis y;
  ops::WindowAxis x;
  int64_t groups = 1;
  // Both of one group.
  int64_t channels = 0;
  int64_t columns = 0;

  // How many input 1 holds.
  int64_t weight_matrices = 1;
  int64_t weight_channel_stride = 0;
  int64_t weight_column_stride = 0;

  // The matrices of A and B behind each matrix of the output. Empty if there is only one B, since
  // the matrices of A are then one tall matrix.
  struct Pair {
    int32_t a;
    int32_t b;
  };
  std::vector<Pair> batch;

  float alpha = 1;
  // Positions among the inputs. A bias has an element for each of the output's channels, and a
  // residual has the output's shape.
  std::optional<size_t> bias;
  std::optional<size_t> residual;
  ops::Activation activation;

  // A is [depth, rows].
  bool transpose_a = false;
  // Input 2 is neither a bias nor a residual, but is scaled and broadcast to [rows, columns].
  struct Addend {
    float scale;
    int64_t row_stride;
    int64_t column_stride;
  };
  std::optional<Addend> addend;
};

}  // namespace sennit::opencl

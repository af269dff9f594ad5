// What the kernels for an `ops::QuantisedProduct` share.
#pragma once

#include "absl/functional/function_ref.h"
#include "compute/cpu/gemm/gemm.h"
#include "compute/cpu/integer/byte_operand.h"
#include "compute/cpu/integer/weights.h"
#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

class IntegerProduct : public IsaKernel {
 protected:
  IntegerProduct(const Microkernels& isa, std::string_view method, const KernelRequest& request,
                 const ops::QuantisedProduct& op, IntegerWeights weights);

  // For input bytes that are multiplied as unsigned. `IntegerWeights::Select` completes it.
  IntegerEnding MakeEnding(const KernelArgs& args) const;
  void* OutputAt(const KernelArgs& args, size_t index) const {
    return args.output<std::byte>() + (index * ElementSize(output_type_));
  }

  const IntegerMicrokernels& integers_;
  ByteOperand input_;
  IntegerWeights weights_;

 private:
  DataType output_type_;
  ByteOperand output_;
};

// One matrix product for each matrix of the weights. A task takes a block of rows of A, copies them
// into the microkernel's form unless they have it, and multiplies them by a run of panels.
class IntegerGemm : public IntegerProduct {
 protected:
  struct Geometry {
    size_t rows = 0;
    // Between rows of the output, and between products.
    size_t output_stride = 0;
    size_t product_stride = 0;
    // Whether `Rows` gathers the rows into the buffer that it is given.
    bool gathers = false;
  };
  struct Rows {
    const uint8_t* first;
    size_t stride;
  };
  // `buffer` has `gathered_stride()` bytes for each row, and `kRowSlack` more.
  using FindRows = absl::FunctionRef<Rows(const GemmTask& task, uint8_t* buffer)>;
  // For a float output: activation(C + residual). The residual may be null, or the output.
  struct FloatTail {
    const float* residual;
    ops::Activation activation;
  };

  static constexpr size_t kRowSlack = 64;

  IntegerGemm(const Microkernels& isa, std::string_view method, const KernelRequest& request,
              const ops::QuantisedProduct& op, IntegerWeights weights, const Geometry& geometry);

  size_t gathered_stride() const { return weights_.padded_rows(); }
  void Multiply(const KernelArgs& args, FindRows find_rows, const FloatTail& tail = {}) const;

 private:
  struct Grid {
    size_t row_blocks;
    size_t slices;
  };

  Grid ChooseGrid(size_t threads) const;
  // Sets A and its row sums.
  void PrepareRows(Rows rows, const ByteFormat& input, bool needs_sums, uint8_t* scratch,
                   IntegerGemmBlock& block) const;

  Geometry geometry_;
  // What gives the input the microkernel's signedness.
  uint8_t flip_;
  // 0 if the microkernel reads the rows as they are.
  size_t arranged_stride_ = 0;
  size_t task_rows_;
  // In a thread's scratch memory, which starts with the gathered rows.
  size_t arranged_offset_;
  size_t row_sums_offset_;
};

}  // namespace sennit::cpu

// Recurrent layers.
#pragma once

#include <vector>

#include "graph/ops/elementwise.h"

namespace sennit::ops {

// One of a recurrent layer's `activations`: scale * function(slope * x + shift). Only Affine and
// ScaledTanh need those three numbers.
struct GateFunction {
  friend bool operator==(const GateFunction&, const GateFunction&) = default;

  // Empty for Affine.
  std::optional<Unary::Function> function;
  // As in `Unary`.
  float alpha = 0;
  float beta = 0;
  float slope = 1;
  float shift = 0;
  float scale = 1;
};

// RNN, GRU and LSTM. Every step computes the gates from x W^T and h R^T, where
//   X is [steps, batch, inputs],
//   W is [directions, gates * hidden, inputs] and R is [directions, gates * hidden, hidden],
//   the bias is [directions, 2 * gates * hidden]: that of W and then that of R,
//   states are [directions, batch, hidden] and Y is [steps, directions, batch, hidden].
// A GRU's gates are update, reset, candidate. An LSTM's are input, output, forget, candidate, and
// its peepholes [directions, 3 * hidden] follow the same order.
// Past a row's length Y is 0. So are the final states of a row of length 0.
struct Recurrent final : Operator {
  enum class Cell : uint8_t { kRnn, kGru, kLstm };
  enum class Direction : uint8_t { kForward, kReverse, kBidirectional };
  // clang-format off
  enum Input : uint8_t {
    kInput, kWeights, kRecurrence, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes,
  };
  // clang-format on
  enum Output : uint8_t { kSequence, kFinalHidden, kFinalCell };

  Recurrent(Cell cell, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  int64_t gates() const;
  int64_t directions() const { return direction == Direction::kBidirectional ? 2 : 1; }
  bool runs_backwards(int64_t index) const {
    return direction == Direction::kReverse || index == 1;
  }
  // ONNX's f, g and h, as far as the cell has them.
  int64_t functions_per_direction() const { return std::ssize(functions) / directions(); }

  Cell cell;
  Direction direction;
  // The batch axis moves to the front of X, Y and the states.
  bool batch_first;
  std::optional<int64_t> hidden_size;
  // Bounds the magnitude of a gate before its function. May be infinite.
  float clip;
  // LSTM: the forget gate is 1 minus the input gate.
  bool input_forget = false;
  // GRU: the reset gate scales h R^T plus R's bias, rather than h.
  bool linear_before_reset = false;
  // `functions_per_direction()` for each direction.
  std::vector<GateFunction> functions;
};

}  // namespace sennit::ops

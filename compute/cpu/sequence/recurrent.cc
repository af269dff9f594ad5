// RNN, GRU and LSTM.
//
// One product covers the inputs of all the steps. Then each direction of each few rows of the batch
// is a task that runs through every step alone, so that threads never meet in between.
#include "graph/ops/recurrent.h"

#include <algorithm>

#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/gemm.h"
#include "compute/cpu/sequence/factories.h"

namespace sennit::cpu {
namespace {

using ops::Recurrent;

struct RecurrentShape {
  // The rows of X, of a state and of Y that belong to a step, a direction and a batch member.
  size_t InputRow(size_t t, size_t b) const {
    return batch_first ? (b * steps) + t : (t * batch) + b;
  }
  size_t StateRow(size_t d, size_t b) const {
    return batch_first ? (b * directions) + d : (d * batch) + b;
  }
  size_t OutputRow(size_t t, size_t d, size_t b) const {
    return batch_first ? (InputRow(t, b) * directions) + d
                       : (t * directions * batch) + StateRow(d, b);
  }

  bool batch_first;
  size_t steps;
  size_t batch;
  size_t directions;
  size_t hidden;
  // The gates of one row.
  size_t width;
};

// Some rows of the batch in one direction, at one step. Matrices are [rows][hidden] unless stated.
struct CellStep {
  size_t rows;
  // ONNX's f, g and h.
  const ops::Activation* functions;
  // One packed matrix for each gate, and its bias, which may be null.
  const float* recurrence;
  const float* bias;
  // Each row holds its gates, which start as the input's share and may be overwritten.
  float* gates;
  size_t gate_stride;
  // The states, which are updated in place.
  float* hidden;
  float* cell;
  float* spare;
};

// The arithmetic of one step.
class CellArithmetic {
 public:
  CellArithmetic(const Recurrent& op, const Panels& recurrence, const CellStep& step)
      : op_(op), panels_(recurrence), size_(recurrence.columns()), step_(step) {}

  void Run() const {
    switch (op_.cell) {
      case Recurrent::Cell::kRnn:
        AddProduct(0, step_.hidden);
        return ApplyFunction(0, Gate(0), step_.hidden);
      case Recurrent::Cell::kGru:
        return RunGru();
      case Recurrent::Cell::kLstm:
        return RunLstm();
    }
  }

 private:
  using enum ops::Binary::Function;

  BinaryOperand Gate(size_t gate) const {
    return {step_.gates + (gate * size_), step_.gate_stride};
  }
  BinaryOperand Dense(const float* matrix) const { return {matrix, size_}; }

  void Combine(ops::Binary::Function function, BinaryOperand a, BinaryOperand b,
               float* output) const {
    panels_.isa().binary(function, a, b, step_.rows, size_, output);
  }

  void Product(size_t gate, const float* state, GemmOperands operands) const {
    operands.a = state;
    operands.a_stride = size_;
    operands.packed_b = step_.recurrence + (gate * panels_.size());
    operands.bias = OffsetOrNull(step_.bias, gate * size_);
    Multiply(panels_, {.rows = {0, step_.rows}, .panels = {0, panels_.count()}}, operands);
  }

  void AddProduct(size_t gate, const float* state, const ops::Activation& function = {}) const {
    float* sums = step_.gates + (gate * size_);
    Product(gate, state,
            {.c = sums, .c_stride = step_.gate_stride, .residual = sums, .activation = function});
  }

  void ApplyFunction(size_t function, BinaryOperand input, float* output) const {
    for (size_t row = 0; row < step_.rows; ++row) {
      panels_.isa().activate(step_.functions[function], input.data + (row * input.row_stride),
                             size_, output + (row * size_));
    }
  }

  void RunGru() const {
    enum : uint8_t { kUpdate, kReset, kCandidate };
    float* candidate = step_.spare;
    AddProduct(kUpdate, step_.hidden, step_.functions[0]);
    AddProduct(kReset, step_.hidden, step_.functions[0]);
    if (op_.linear_before_reset) {
      Product(kCandidate, step_.hidden, {.c = candidate, .c_stride = size_});
      Combine(kMul, Dense(candidate), Gate(kReset), candidate);
      Combine(kAdd, Dense(candidate), Gate(kCandidate), candidate);
      ApplyFunction(1, Dense(candidate), candidate);
    } else {
      Combine(kMul, Dense(step_.hidden), Gate(kReset), step_.spare);
      AddProduct(kCandidate, step_.spare);
      ApplyFunction(1, Gate(kCandidate), candidate);
    }
    Combine(kSub, Dense(step_.hidden), Dense(candidate), step_.hidden);
    Combine(kMul, Dense(step_.hidden), Gate(kUpdate), step_.hidden);
    Combine(kAdd, Dense(step_.hidden), Dense(candidate), step_.hidden);
  }

  void RunLstm() const {
    enum : uint8_t { kInputGate, kOutputGate, kForgetGate, kCandidate };
    for (const size_t gate : {kInputGate, kOutputGate, kForgetGate, kCandidate}) {
      AddProduct(gate, step_.hidden, step_.functions[gate == kCandidate ? 1 : 0]);
    }
    Combine(kMul, Gate(kInputGate), Gate(kCandidate), step_.spare);
    Combine(kMul, Dense(step_.cell), Gate(kForgetGate), step_.cell);
    Combine(kAdd, Dense(step_.cell), Dense(step_.spare), step_.cell);
    ApplyFunction(2, Dense(step_.cell), step_.hidden);
    Combine(kMul, Dense(step_.hidden), Gate(kOutputGate), step_.hidden);
  }

  const Recurrent& op_;
  const Panels& panels_;
  size_t size_;
  const CellStep& step_;
};

struct RecurrentWeights {
  Panels panels;
  PackedOperand packed;
};

class RecurrentKernel final : public IsaKernel {
 public:
  RecurrentKernel(const Recurrent& op, const RecurrentShape& shape,
                  std::vector<ops::Activation> functions, RecurrentWeights weights,
                  RecurrentWeights recurrence)
      : IsaKernel(weights.panels.isa(), "recurrent"),
        op_(op),
        shape_(shape),
        functions_(std::move(functions)),
        weights_(std::move(weights)),
        recurrence_(std::move(recurrence)),
        gates_offset_(weights_.packed.scratch_bytes() + recurrence_.packed.scratch_bytes()) {
    traits_.scratch_bytes = gates_offset_ + (shape.directions * DirectionFloats() * sizeof(float));
    traits_.thread_scratch_bytes = 3 * kTaskRows * shape.hidden * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    for (size_t b = 0; b < shape_.batch; ++b) {
      if (const int64_t length = Length(args, b);
          length < 0 || std::cmp_greater(length, shape_.steps)) {
        return Invalid("expected sequence lengths in [0, %d], got %d", shape_.steps, length);
      }
    }
    auto* gates = reinterpret_cast<float*>(args.scratch + gates_offset_);
    MultiplyInputs(args, gates);

    KernelArgs after_weights = args;
    after_weights.scratch += weights_.packed.scratch_bytes();
    const float* recurrence = recurrence_.packed.Get(after_weights);
    const size_t parts = std::clamp(DivideUp(args.pool.threads(), shape_.directions),
                                    DivideUp(shape_.batch, kTaskRows), shape_.batch);
    args.pool.ParallelFor(shape_.directions * parts, [&](size_t task, int thread) {
      const size_t d = task / parts;
      const Range rows = Share(shape_.batch, task % parts, parts);
      float* states = args.thread_scratch<float>(thread);
      const size_t state_floats = kTaskRows * shape_.hidden;
      RunSteps(
          args, d, rows,
          {.rows = rows.size(),
           .functions = &functions_[d * op_.functions_per_direction()],
           .recurrence = recurrence + (d * op_.gates() * recurrence_.panels.size()),
           .bias = OffsetOrNull(args.input<float>(Recurrent::kBias), (2 * d + 1) * shape_.width),
           .gates = gates + (d * DirectionFloats()),
           .gate_stride = shape_.InputRow(0, 1) * shape_.width,
           .hidden = states,
           .cell = states + state_floats,
           .spare = states + (2 * state_floats)});
    });
    return absl::OkStatus();
  }

 private:
  // Enough to repay streaming the recurrence from L2 at each step.
  static constexpr size_t kTaskRows = 24;

  size_t DirectionFloats() const { return shape_.steps * shape_.batch * shape_.width; }

  int64_t Length(const KernelArgs& args, size_t b) const {
    const auto* lengths = args.input<int32_t>(Recurrent::kLengths);
    return lengths != nullptr ? lengths[b] : static_cast<int64_t>(shape_.steps);
  }

  // Fills `gates`, which is [directions][rows of X][width].
  void MultiplyInputs(const KernelArgs& args, float* gates) const {
    const Panels& panels = weights_.panels;
    const float* packed = weights_.packed.Get(args);
    const auto multiply = [&](const GemmTask& task, int /*thread*/) {
      const size_t d = task.product;
      Multiply(panels, task,
               {.a = args.input<float>(Recurrent::kInput) + (task.rows.begin * panels.depth()),
                .a_stride = panels.depth(),
                .packed_b = packed + (d * panels.size()),
                .c = gates + (d * DirectionFloats()) + (task.rows.begin * shape_.width),
                .c_stride = shape_.width,
                .bias = OffsetOrNull(args.input<float>(Recurrent::kBias), 2 * d * shape_.width)});
    };
    ForEachGemmTask(args.pool, panels, shape_.directions, shape_.steps * shape_.batch, multiply);
  }

  // Copies a row of state, where null stands for zeros.
  void CopyState(const float* from, float* to) const {
    from != nullptr ? std::copy_n(from, shape_.hidden, to) : std::fill_n(to, shape_.hidden, 0.F);
  }

  // Every row takes every step. One that is shorter than the batch loads its initial state at its
  // own first step, and stores its final state at its own last.
  void RunSteps(const KernelArgs& args, size_t d, Range rows, CellStep step) const {
    const size_t size = shape_.hidden;
    const bool backwards = op_.runs_backwards(static_cast<int64_t>(d));
    const auto load = [&](size_t b) {
      const size_t from = shape_.StateRow(d, b) * size;
      const size_t to = (b - rows.begin) * size;
      CopyState(OffsetOrNull(args.input<float>(Recurrent::kInitialHidden), from), step.hidden + to);
      CopyState(OffsetOrNull(args.input<float>(Recurrent::kInitialCell), from), step.cell + to);
    };
    const auto store = [&](size_t b, const float* hidden, const float* cell) {
      for (size_t output = Recurrent::kFinalHidden; output < args.outputs.size(); ++output) {
        CopyState(output == Recurrent::kFinalHidden ? hidden : cell,
                  args.output<float>(output) + (shape_.StateRow(d, b) * size));
      }
    };
    for (size_t b = rows.begin; b < rows.end; ++b) {
      load(b);
      if (Length(args, b) == 0) store(b, nullptr, nullptr);
    }

    float* const gates = step.gates;
    for (size_t i = 0; i < shape_.steps; ++i) {
      const size_t t = backwards ? shape_.steps - 1 - i : i;
      step.gates = gates + (shape_.InputRow(t, rows.begin) * shape_.width);
      CellArithmetic(op_, recurrence_.panels, step).Run();
      for (size_t b = rows.begin; b < rows.end; ++b) {
        const size_t length = Length(args, b);
        const size_t row = (b - rows.begin) * size;
        CopyState(t < length ? step.hidden + row : nullptr,
                  args.output<float>() + (shape_.OutputRow(t, d, b) * size));
        if (backwards && t == length) load(b);
        if (length > 0 && t == (backwards ? 0 : length - 1)) {
          store(b, step.hidden + row, step.cell + row);
        }
      }
    }
  }

  const Recurrent& op_;
  RecurrentShape shape_;
  std::vector<ops::Activation> functions_;
  RecurrentWeights weights_;
  RecurrentWeights recurrence_;
  // The scratch memory holds what is packed in each run, and then the gates.
  size_t gates_offset_;
};

std::optional<ops::Activation> GateActivation(const ops::GateFunction& gate) {
  using enum ops::Unary::Function;
  using Kind = ops::Activation::Kind;
  if (gate.slope != 1 || gate.shift != 0 || gate.scale != 1) return std::nullopt;
  if (gate.function == kSigmoid) return ops::Activation{Kind::kSigmoid};
  if (gate.function == kTanh) return ops::Activation{Kind::kTanh};
  if (gate.function == kRelu) return ops::Activation{Kind::kClip, 0, Tail().max};
  if (gate.function == kHardSigmoid)
    return ops::Activation{Kind::kHardSigmoid, gate.alpha, gate.beta};
  return std::nullopt;
}

absl::StatusOr<RecurrentWeights> PackRecurrentWeights(const KernelRequest& request, size_t input,
                                                      const Panels& panels, size_t matrices) {
  SENNIT_ASSIGN_OR_RETURN(
      PackedOperand packed,
      PackedOperand::Create(request, input,
                            panels.MakePacking(Panels::Source::kColumnMajor, matrices)));
  return RecurrentWeights{panels, std::move(packed)};
}

}  // namespace

// Leaves out peepholes, clipping, coupled gates and the rarer gate functions.
MaybeKernel CreateRecurrent(const KernelRequest& request, const Microkernels& isa) {
  const auto& op = *request.node.as<Recurrent>();
  const Shape x = request.shape(Recurrent::kInput);
  if (request.type(0) != DataType::kFloat32 || ElementCount(x) == 0 ||
      request.has(Recurrent::kPeepholes) || op.input_forget || op.clip != Tail().max) {
    return nullptr;
  }
  std::vector<ops::Activation> functions;
  for (const ops::GateFunction& gate : op.functions) {
    const std::optional<ops::Activation> function = GateActivation(gate);
    if (!function) return nullptr;
    functions.push_back(*function);
  }
  const size_t hidden = request.shape(Recurrent::kRecurrence)[2];
  const RecurrentShape shape{.batch_first = op.batch_first,
                             .steps = static_cast<size_t>(x[op.batch_first ? 1 : 0]),
                             .batch = static_cast<size_t>(x[op.batch_first ? 0 : 1]),
                             .directions = static_cast<size_t>(op.directions()),
                             .hidden = hidden,
                             .width = op.gates() * hidden};
  SENNIT_ASSIGN_OR_RETURN(
      RecurrentWeights weights,
      PackRecurrentWeights(request, Recurrent::kWeights, Panels(isa, 1, x[2], shape.width),
                           shape.directions));
  SENNIT_ASSIGN_OR_RETURN(
      RecurrentWeights recurrence,
      PackRecurrentWeights(request, Recurrent::kRecurrence, Panels(isa, 1, hidden, hidden),
                           shape.directions * op.gates()));
  return std::make_unique<RecurrentKernel>(op, shape, std::move(functions), std::move(weights),
                                           std::move(recurrence));
}

}  // namespace sennit::cpu

#include "graph/ops/recurrent.h"

#include <numeric>

#include "compute/reference/activation.h"
#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/optional_operands.h"

namespace sennit::reference {
namespace {

using ops::Recurrent;

// The parameters of a layer, and one step of one row in either direction.
class RecurrentCell {
 public:
  RecurrentCell(const Recurrent& op, const Call& call)
      : op_(op),
        size_(call.inputs[Recurrent::kRecurrence].shape()[2]),
        rows_(op.gates() * size_),
        weights_(ToVector<double>(call.inputs[Recurrent::kWeights])),
        recurrence_(ToVector<double>(call.inputs[Recurrent::kRecurrence])),
        bias_(ElementsOrZeros(call, Recurrent::kBias, op.directions() * 2 * rows_)),
        peepholes_(ElementsOrZeros(call, Recurrent::kPeepholes, op.directions() * 3 * size_)) {}

  int64_t size() const { return size_; }
  void set_direction(int64_t direction) { direction_ = direction; }

  // Updates the states in place. Only an LSTM touches `cell`.
  void Step(std::span<const double> x, std::span<double> hidden, std::span<double> cell) const {
    const std::vector<double> previous(hidden.begin(), hidden.end());
    switch (op_.cell) {
      case Recurrent::Cell::kRnn:
        for (int64_t i = 0; i < size_; ++i) hidden[i] = Gate(0, Sum(i, x, previous));
        return;
      case Recurrent::Cell::kGru:
        return StepGru(x, previous, hidden);
      case Recurrent::Cell::kLstm:
        return StepLstm(x, previous, hidden, cell);
    }
  }

 private:
  using Row = std::span<const double>;

  double Dot(const std::vector<double>& matrices, int64_t row, Row vector) const {
    const double* first = matrices.data() + (((direction_ * rows_) + row) * vector.size());
    return std::inner_product(vector.begin(), vector.end(), first, 0.0);
  }
  double FromInput(int64_t row, Row x) const {
    return Dot(weights_, row, x) + bias_[(direction_ * 2 * rows_) + row];
  }
  double FromState(int64_t row, Row hidden) const {
    return Dot(recurrence_, row, hidden) + bias_[(direction_ * 2 * rows_) + rows_ + row];
  }
  double Sum(int64_t row, Row x, Row hidden) const {
    return FromInput(row, x) + FromState(row, hidden);
  }

  // `index` picks ONNX's f, g or h.
  double Function(int64_t index, double x) const {
    const ops::GateFunction& f =
        op_.functions[(direction_ * op_.functions_per_direction()) + index];
    x = (f.slope * x) + f.shift;
    return f.function ? f.scale * ApplyUnary(*f.function, x, f.alpha, f.beta) : x;
  }
  double Gate(int64_t index, double x) const {
    return Function(index, Smaller<double>(Larger<double>(x, -op_.clip), op_.clip));
  }

  void StepGru(Row x, Row previous, std::span<double> hidden) const {
    std::vector<double> reset(size_);
    std::vector<double> kept(size_);
    for (int64_t i = 0; i < size_; ++i) {
      reset[i] = Gate(0, Sum(size_ + i, x, previous));
      kept[i] = reset[i] * previous[i];
    }
    for (int64_t i = 0; i < size_; ++i) {
      const int64_t row = (2 * size_) + i;
      const double recalled =
          op_.linear_before_reset ? reset[i] * FromState(row, previous) : FromState(row, kept);
      const double update = Gate(0, Sum(i, x, previous));
      hidden[i] = ((1 - update) * Gate(1, FromInput(row, x) + recalled)) + (update * previous[i]);
    }
  }

  void StepLstm(Row x, Row previous, std::span<double> hidden, std::span<double> cell) const {
    enum : uint8_t { kInputGate, kOutputGate, kForgetGate, kCandidate };
    for (int64_t i = 0; i < size_; ++i) {
      const auto peeping_gate = [&](int64_t gate) {
        const int64_t row = (gate * size_) + i;
        return Gate(0,
                    Sum(row, x, previous) + (peepholes_[(direction_ * 3 * size_) + row] * cell[i]));
      };
      const double input = peeping_gate(kInputGate);
      const double forget = op_.input_forget ? 1 - input : peeping_gate(kForgetGate);
      cell[i] = (forget * cell[i]) + (input * Gate(1, Sum((kCandidate * size_) + i, x, previous)));
      hidden[i] = peeping_gate(kOutputGate) * Function(2, cell[i]);
    }
  }

  const Recurrent& op_;
  int64_t size_;
  int64_t rows_;
  std::vector<double> weights_;
  std::vector<double> recurrence_;
  std::vector<double> bias_;
  std::vector<double> peepholes_;
  int64_t direction_ = 0;
};

// Which row of X, of a state and of Y belongs to a step, a direction and a member of the batch.
struct RecurrentLayout {
  int64_t Input(int64_t t, int64_t b) const {
    return batch_first ? (b * steps) + t : (t * batch) + b;
  }
  int64_t State(int64_t d, int64_t b) const {
    return batch_first ? (b * directions) + d : (d * batch) + b;
  }
  int64_t Output(int64_t t, int64_t d, int64_t b) const {
    return batch_first ? (Input(t, b) * directions) + d : (t * directions * batch) + State(d, b);
  }

  bool batch_first;
  int64_t steps;
  int64_t batch;
  int64_t directions;
};

absl::StatusOr<Ints> RecurrentLengths(const Call& call, const RecurrentLayout& layout) {
  if (!call.has(Recurrent::kLengths)) return Ints(layout.batch, layout.steps);
  Ints lengths = ToVector<int64_t>(call.inputs[Recurrent::kLengths]);
  for (const int64_t length : lengths) {
    if (length < 0 || length > layout.steps) {
      return Invalid("expected sequence lengths in [0, %d], got %d", layout.steps, length);
    }
  }
  return lengths;
}

absl::Status RunRecurrent(const Recurrent& op, const Call& call) {
  const Shape& shape = call.inputs[Recurrent::kInput].shape();
  const RecurrentLayout layout{op.batch_first, shape[op.batch_first ? 1 : 0],
                               shape[op.batch_first ? 0 : 1], op.directions()};
  SENNIT_ASSIGN_OR_RETURN(const Ints lengths, RecurrentLengths(call, layout));
  RecurrentCell cell(op, call);
  const int64_t size = cell.size();
  const int64_t state_count = layout.directions * layout.batch * size;
  const std::vector<double> x = ToVector<double>(call.inputs[Recurrent::kInput]);
  std::vector<double> hidden = ElementsOrZeros(call, Recurrent::kInitialHidden, state_count);
  std::vector<double> memory = ElementsOrZeros(call, Recurrent::kInitialCell, state_count);
  std::vector<double> y(layout.steps * state_count);
  for (int64_t d = 0; d < layout.directions; ++d) {
    cell.set_direction(d);
    for (int64_t b = 0; b < layout.batch; ++b) {
      const std::span<double> h = std::span(hidden).subspan(layout.State(d, b) * size, size);
      const std::span<double> c = std::span(memory).subspan(layout.State(d, b) * size, size);
      for (int64_t step = 0; step < lengths[b]; ++step) {
        const int64_t t = op.runs_backwards(d) ? lengths[b] - 1 - step : step;
        cell.Step(std::span(x).subspan(layout.Input(t, b) * shape[2], shape[2]), h, c);
        std::copy(h.begin(), h.end(), y.begin() + (layout.Output(t, d, b) * size));
      }
      if (lengths[b] > 0) continue;
      std::fill(h.begin(), h.end(), 0);
      std::fill(c.begin(), c.end(), 0);
    }
  }
  Store(y, call.outputs[Recurrent::kSequence]);
  StoreIfWanted(hidden, call, Recurrent::kFinalHidden);
  StoreIfWanted(memory, call, Recurrent::kFinalCell);
  return absl::OkStatus();
}

}  // namespace

void AddRecurrent(Implementations& implementations) {
  AddEach(implementations, {"RNN", "GRU", "LSTM"}, RunRecurrent);
}

}  // namespace sennit::reference

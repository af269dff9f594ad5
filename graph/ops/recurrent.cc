#include "graph/ops/recurrent.h"

#include <limits>

#include "absl/strings/ascii.h"
#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

// "activation_alpha" or "activation_beta": each function that takes one uses up the next.
struct GateArguments {
  float Next(float fallback) { return used < numbers.size() ? numbers[used++] : fallback; }

  Floats numbers;
  size_t used = 0;
};

// Exporters differ in the case of these names.
std::optional<GateFunction> ParseGateFunction(const std::string& stated, GateArguments& alpha,
                                              GateArguments& beta) {
  using enum Unary::Function;
  const std::string name = absl::AsciiStrToLower(stated);
  if (name == "relu") return GateFunction{kRelu};
  if (name == "tanh") return GateFunction{kTanh};
  if (name == "sigmoid") return GateFunction{kSigmoid};
  if (name == "softsign") return GateFunction{kSoftsign};
  if (name == "softplus") return GateFunction{kSoftplus};
  if (name == "elu") return GateFunction{kElu, alpha.Next(1)};
  if (name == "leakyrelu") return GateFunction{kLeakyRelu, alpha.Next(0.01F)};
  if (name == "thresholdedrelu") return GateFunction{kThresholdedRelu, alpha.Next(1)};
  if (name == "hardsigmoid") return GateFunction{kHardSigmoid, alpha.Next(0.2F), beta.Next(0.5F)};
  if (name == "affine") return GateFunction{.slope = alpha.Next(1), .shift = beta.Next(0)};
  if (name == "scaledtanh") {
    return GateFunction{.function = kTanh, .slope = beta.Next(1), .scale = alpha.Next(1)};
  }
  return std::nullopt;
}

std::vector<GateFunction> ReadGateFunctions(const Recurrent& op, AttributeReader& attributes) {
  Strings defaults;
  for (int64_t i = 0; i < op.directions(); ++i) {
    if (op.cell != Recurrent::Cell::kRnn) defaults.emplace_back("Sigmoid");
    defaults.insert(defaults.end(), op.cell == Recurrent::Cell::kLstm ? 2 : 1, "Tanh");
  }
  Strings names = attributes.Get<Strings>("activations", defaults);
  // RNN's documented default lists two functions, whatever the direction.
  if (op.cell == Recurrent::Cell::kRnn && names.size() == 2) names.resize(defaults.size());
  if (names.size() != defaults.size()) {
    attributes.Fail(Invalid("expected %d 'activations', got %d", defaults.size(), names.size()));
  }
  GateArguments alpha{attributes.Get<Floats>("activation_alpha")};
  GateArguments beta{attributes.Get<Floats>("activation_beta")};
  std::vector<GateFunction> functions;
  for (const std::string& name : names) {
    const std::optional<GateFunction> function = ParseGateFunction(name, alpha, beta);
    if (!function) attributes.Fail(Invalid("unknown activation '%s'", name));
    functions.push_back(function.value_or(GateFunction{}));
  }
  return functions;
}

}  // namespace

Recurrent::Recurrent(Cell cell, AttributeReader& attributes)
    : cell(cell),
      direction(attributes.Choice<Direction>("direction",
                                             {{"forward", Direction::kForward},
                                              {"reverse", Direction::kReverse},
                                              {"bidirectional", Direction::kBidirectional}})),
      batch_first(attributes.Flag("layout")),
      hidden_size(attributes.Find<int64_t>("hidden_size")),
      clip(attributes.Get<float>("clip", std::numeric_limits<float>::infinity())) {
  if (cell == Cell::kLstm) input_forget = attributes.Flag("input_forget");
  if (cell == Cell::kGru) linear_before_reset = attributes.Flag("linear_before_reset");
  functions = ReadGateFunctions(*this, attributes);
  if (!(clip > 0)) attributes.Fail(Invalid("expected a positive 'clip', got %g", clip));
  if (hidden_size && (*hidden_size < 1 || *hidden_size > kMaxElements)) {
    attributes.Fail(
        Invalid("expected 'hidden_size' in [1, %d], got %d", kMaxElements, *hidden_size));
  }
}

int64_t Recurrent::gates() const {
  if (cell == Cell::kRnn) return 1;
  return cell == Cell::kGru ? 3 : 4;
}

absl::Status Recurrent::InferShapes(ShapeContext& context) const {
  const Dims& x = context.dims(kInput);
  SENNIT_RETURN_IF_ERROR(CheckRank("X", x, 3));
  SENNIT_RETURN_IF_ERROR(CheckRank("R", context.dims(kRecurrence), 3));
  const Dim steps = x[batch_first ? 1 : 0];
  const Dim batch = x[batch_first ? 0 : 1];
  const Dim hidden = hidden_size ? Dim(*hidden_size) : context.dims(kRecurrence)[2];
  const Dim count = directions();
  const Dim rows = hidden * gates();
  const Dims state = batch_first ? Dims{batch, count, hidden} : Dims{count, batch, hidden};
  SENNIT_RETURN_IF_ERROR(CheckDims("W", context, kWeights, {count, rows, x[2]}));
  SENNIT_RETURN_IF_ERROR(CheckDims("R", context, kRecurrence, {count, rows, hidden}));
  SENNIT_RETURN_IF_ERROR(CheckDims("a bias", context, kBias, {count, rows * 2}));
  SENNIT_RETURN_IF_ERROR(CheckDims("sequence lengths", context, kLengths, {batch}));
  SENNIT_RETURN_IF_ERROR(CheckDims("initial_h", context, kInitialHidden, state));
  SENNIT_RETURN_IF_ERROR(CheckDims("initial_c", context, kInitialCell, state));
  SENNIT_RETURN_IF_ERROR(CheckDims("peepholes", context, kPeepholes, {count, hidden * 3}));
  context.SetDims(kSequence, batch_first ? Dims{batch, steps, count, hidden}
                                         : Dims{steps, count, batch, hidden});
  context.SetDims(kFinalHidden, state);
  context.SetDims(kFinalCell, state);
  return absl::OkStatus();
}

double Recurrent::Flops(const ShapeContext& context) const {
  return 2 * Volume(std::span(context.dims(kInput)).first(2)) *
         (Volume(context.dims(kWeights)) + Volume(context.dims(kRecurrence)));
}

void AddRecurrentSchemas(Schemas& schemas) {
  using enum Recurrent::Cell;
  constexpr Operand kExtra = Optional(kData);
  const auto add = [&](std::string_view name, size_t input_count, size_t output_count,
                       auto create) {
    std::vector inputs = {kData, kData, kData, kExtra, Optional(Of(DataType::kInt32))};
    inputs.resize(input_count, kExtra);
    schemas.push_back({.name = name,
                       .types = kFloatTypes,
                       .inputs = std::move(inputs),
                       .outputs = std::vector(output_count, kExtra),
                       .create = create});
  };
  add("RNN", 6, 2, Create<Recurrent, kRnn>);
  add("GRU", 6, 2, Create<Recurrent, kGru>);
  add("LSTM", 8, 3, Create<Recurrent, kLstm>);
}

}  // namespace sennit::ops

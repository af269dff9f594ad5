// Operators that work on single elements, or along axes that they state.
#include "graph/batching/rules.h"
#include "graph/ops/axes.h"
#include "graph/ops/quantisation.h"
#include "graph/ops/quantised_arithmetic.h"
#include "graph/ops/reduction.h"
#include "graph/ops/standardisation.h"

namespace sennit::batching {
namespace {

bool MapElements(Step& step) { return step.GiveRows(step.SoleAxis()); }

bool BroadcastInputs(Step& step) {
  std::vector<Broadcastee> operands;
  for (size_t i = 0; i < step.node().inputs.size(); ++i) {
    if (step.has(i)) operands.push_back(step.operand(i));
  }
  return step.GiveRows(BroadcastAxis(operands, step.output_rank()));
}

bool AddQuantised(Step& step) {
  return step.OthersAreShared({ops::QuantisedAdd::kA, ops::QuantisedAdd::kB}) &&
         BroadcastInputs(step);
}

bool WorkAlong(Step& step, int64_t stated_axis) {
  const std::optional<size_t> axis = step.SoleAxis();
  return axis != ops::AxisIndex(stated_axis, step.rank(0)) && step.GiveRows(axis);
}

template <int64_t kDefaultAxis>
bool WorkAlongAttribute(Step& step) {
  return WorkAlong(step, step.IntAttribute("axis", kDefaultAxis));
}

bool Accumulate(Step& step) {
  const std::optional<Ints> axis = step.numbers(1);
  return axis && axis->size() == 1 && WorkAlong(step, axis->front());
}

bool ConvertQuantised(Step& step) {
  const auto& op = step.op<ops::LinearQuantisation>();
  if (op.block_size != 0) return false;
  const bool per_tensor = Product(step.dims(ops::LinearQuantisation::kScale)) == 1;
  return per_tensor ? MapElements(step) : WorkAlong(step, op.axis);
}

bool NormaliseLayer(Step& step) {
  const std::optional<size_t> axis = step.SoleAxis();
  return axis && *axis < ops::AxisIndex(step.op<ops::LayerNormalization>().axis, step.rank(0)) &&
         BroadcastInputs(step);
}

bool DropAxes(Step& step, const std::vector<bool>& reduced, bool keep_dims) {
  const std::optional<size_t> axis = step.SoleAxis();
  if (!axis || reduced[*axis]) return false;
  size_t position = *axis;
  for (size_t i = 0; i < *axis && !keep_dims; ++i) position -= reduced[i] ? 1 : 0;
  return step.GiveRows(position);
}

bool ReduceAxes(Step& step) {
  const auto& op = step.op<ops::Reduce>();
  const std::optional<Ints> axes = step.numbers(1);
  return axes && DropAxes(step, op.ReducedAxes(step.rank(0), *axes), op.keep_dims);
}

bool FindExtreme(Step& step) {
  const auto& op = step.op<ops::ArgExtreme>();
  std::vector<bool> reduced(step.rank(0));
  reduced[ops::AxisIndex(op.axis, reduced.size())] = true;
  return DropAxes(step, reduced, op.keep_dims);
}

}  // namespace

void AddElementwiseRules(Rules& rules) {
  RuleTable& table = rules.on_rows;
  // clang-format off
  table.Add({"Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitwiseNot", "Cast",
             "CastLike", "Ceil", "Celu", "Clip", "Cos", "Cosh", "Elu", "Erf", "Exp", "Floor",
             "Gelu", "HardSigmoid", "HardSwish", "Identity", "IsInf", "IsNaN", "LeakyRelu", "Log",
             "Mish", "Neg", "Not", "Reciprocal", "Relu", "Round", "Selu", "Shrink", "Sigmoid",
             "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Swish", "Tan", "Tanh",
             "ThresholdedRelu"}, MapElements);
  table.Add({"Add", "And", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Equal",
             "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min", "Mod", "Mul",
             "Or", "Pow", "PRelu", "Sub", "Sum", "Where", "Xor"}, BroadcastInputs);
  table.Add({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
             "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"}, ReduceAxes);
  // clang-format on
  table.Add({"ArgMax", "ArgMin"}, FindExtreme);
  table.Add({"Hardmax", "LogSoftmax", "LpNormalization", "Softmax", "TopK"},
            WorkAlongAttribute<-1>);
  table.Add({"Split"}, WorkAlongAttribute<0>);
  table.Add({"CumProd", "CumSum"}, Accumulate);
  table.Add({"LayerNormalization", "RMSNormalization"}, NormaliseLayer);
  table.Add({"DequantizeLinear", "QuantizeLinear"}, ConvertQuantised);
  table.Add({ops::kQuantisedAdd}, AddQuantised);
}

}  // namespace sennit::batching

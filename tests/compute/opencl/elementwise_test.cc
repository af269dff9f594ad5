// Each chain is a program to build, so these tests put many operators into few chains.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/compute/opencl/typed_operands.h"

namespace sennit::opencl::typed {
namespace {

struct Function {
  std::string_view op_type;
  Attributes attributes = {};
};

// One tensor whose row i is `results[i]`, in a way that fuses with them.
ValueId Stacked(Trial& t, const std::vector<ValueId>& results) {
  Floats numbers;
  for (size_t i = 0; i < results.size(); ++i) numbers.push_back(i);
  const ValueId rows = t.Input(Tensor::Of({std::ssize(results), 1}, numbers));
  ValueId y = results[0];
  for (size_t i = 1; i < results.size(); ++i) {
    const ValueId chosen =
        t.writer.Add("Equal", {rows, t.writer.Constant(Tensor::Scalar(numbers[i]))});
    y = t.writer.Add("Where", {chosen, results[i], y});
  }
  return y;
}

// A BOOL result is given the type of the operands.
void ExpectFunctionsMatch(std::initializer_list<Function> functions,
                          const std::vector<Tensor>& operands, float floor) {
  SCOPED_TRACE(
      absl::StrFormat("%s from %s", ToString(operands[0].type()), functions.begin()->op_type));
  Trial t(1);
  t.small_device = false;
  std::vector<ValueId> inputs;
  for (const Tensor& operand : operands) inputs.push_back(t.Input(operand));
  std::vector<ValueId> results;
  for (const auto& [op_type, attributes] : functions) {
    const ValueId y = t.writer.Add(op_type, inputs, attributes);
    results.push_back(t.graph.info(y).type == DataType::kBool ? Cast(t, y, operands[0].type()) : y);
  }
  t.ExpectMatches({Stacked(t, results)}, "chain", floor);
}

// Every pair of a first and a second, as two tensors.
template <typename T>
std::vector<Tensor> AllPairs(const std::vector<T>& firsts, const std::vector<T>& seconds,
                             DataType type) {
  std::vector<T> x;
  std::vector<T> y;
  for (const T first : firsts) {
    x.insert(x.end(), seconds.size(), first);
    y.insert(y.end(), seconds.begin(), seconds.end());
  }
  return {Converted(Tensor::Vector(x), type), Converted(Tensor::Vector(y), type)};
}

void ExpectOneLaunch(Trial& t) {
  static const auto* backend = new auto(OpenClBackend::Create(TestDevice(), {}).value());
  ASSERT_TRUE((*backend)->Lower(t.graph, {}).ok());
  const auto computes = [](const Node& node) {
    return node.schema->kind == OperatorKind::kCompute;
  };
  EXPECT_EQ(std::ranges::count_if(t.graph.nodes, computes), 1);
}

Floats AwkwardFloats() {
  return {0,     1, -1, 0.5F, -0.5F, 2.5F,     -3.5F,     1e-6F, 0.3F,
          -0.9F, 7, 49, -60,  80,    INFINITY, -INFINITY, NAN};
}

TEST(OpenClElementwise, UnaryFunctionsOfFloats) {
  const std::vector<Tensor> x{Tensor::Vector(AwkwardFloats())};
  ExpectFunctionsMatch({{"Abs"},
                        {"Neg"},
                        {"Sign"},
                        {"Ceil"},
                        {"Floor"},
                        {"Round"},
                        {"Reciprocal"},
                        {"Sqrt"},
                        {"Exp"},
                        {"Log"},
                        {"Erf"},
                        {"Sin"},
                        {"Cos"},
                        {"Tan"},
                        {"Asin"},
                        {"Acos"},
                        {"Atan"},
                        {"Sinh"},
                        {"Cosh"},
                        {"Tanh"},
                        {"Asinh"},
                        {"Acosh"},
                        {"Atanh"},
                        {"IsNaN"},
                        {"IsInf", {{"detect_negative", int64_t{0}}}}},
                       x, 1e-30F);
  const Attributes alpha{{"alpha", 0.4F}};
  ExpectFunctionsMatch({{"Relu"},
                        {"LeakyRelu", alpha},
                        {"ThresholdedRelu", alpha},
                        {"Elu", alpha},
                        {"Selu"},
                        {"Celu", alpha},
                        {"Shrink", {{"bias", 0.25F}}},
                        {"Sigmoid"},
                        {"HardSigmoid"},
                        {"HardSwish"},
                        {"Swish", alpha},
                        {"Gelu"},
                        {"Gelu", {{"approximate", "tanh"}}},
                        {"Softplus"},
                        {"Softsign"},
                        {"Mish"}},
                       x, 0.1F);
}

TEST(OpenClElementwise, BinaryFunctionsOfFloats) {
  ExpectFunctionsMatch({{"Add"},
                        {"Sub"},
                        {"Mul"},
                        {"Div"},
                        {"Pow"},
                        {"Min"},
                        {"Max"},
                        {"Mean"},
                        {"PRelu"},
                        {"Mod", {{"fmod", int64_t{1}}}},
                        {"Equal"},
                        {"Less"},
                        {"LessOrEqual"},
                        {"Greater"},
                        {"GreaterOrEqual"}},
                       AllPairs(AwkwardFloats(), AwkwardFloats(), DataType::kFloat32), 1e-30F);
}

TEST(OpenClElementwise, IntegersWrapAndNeverTrap) {
  using enum DataType;
  const Ints numbers{1, -1, 2, -3, 7, 33, 127, -128, INT32_MIN + 1, INT64_MAX};
  Ints dividends = numbers;
  dividends.insert(dividends.end(), {0, INT32_MIN, INT64_MIN});
  for (const DataType type : {kInt8, kUint32, kInt64}) {
    ExpectFunctionsMatch({{"Add"},
                          {"Sub"},
                          {"Mul"},
                          {"Div"},
                          {"Mod"},
                          {"Mod", {{"fmod", int64_t{1}}}},
                          {"Min"},
                          {"Max"},
                          {"PRelu"},
                          {"BitwiseAnd"},
                          {"BitwiseOr"},
                          {"BitwiseXor"},
                          {"Less"}},
                         AllPairs(dividends, numbers, type), 0);
  }
  ExpectFunctionsMatch({{"Pow"}, {"Div"}}, AllPairs(dividends, numbers, kInt32), 0);
  ExpectFunctionsMatch(
      {{"BitShift", {{"direction", "LEFT"}}}, {"BitShift", {{"direction", "RIGHT"}}}},
      AllPairs(dividends, dividends, kUint16), 0);
  ExpectFunctionsMatch({{"Abs"}, {"Neg"}, {"Sign"}, {"Relu"}, {"BitwiseNot"}},
                       {Tensor::Vector(dividends)}, 0);
}

TEST(OpenClElementwise, DividingAnIntegerByZeroFailsTheRun) {
  Trial t(1);
  const Tensor x = Tensor::Vector(Ints{3, 0, 1});
  const ValueId y = t.writer.Add("Div", {List(t, {1, 2, 3}), t.Input(x)});
  const absl::Status status = RunOnDevice(t, y, {x});
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr("divisors other than 0"));
}

TEST(OpenClElementwise, WholeQuotientsAreExact) {
  Floats divisors;
  Floats products;
  for (int i = 0; i < 999; ++i) {
    divisors.push_back(1 + i);
    products.push_back((1 + i) * (1 + (i % 13)));
  }
  Trial t(1);
  t.tolerance = 0;
  const ValueId y =
      t.writer.Add("Div", {t.Input(Tensor::Vector(products)), t.Input(Tensor::Vector(divisors))});
  t.ExpectMatches({y}, "chain");
}

TEST(OpenClElementwise, CastsRoundSaturateAndWrap) {
  using enum DataType;
  Floats values = AwkwardFloats();
  values.insert(values.end(), {300.7F, -129.5F, 1.00048828125F, 65520, 3e9F, -1e19F, 1.00390625F});
  Trial t(1);
  t.tolerance = 0;
  const ValueId x = t.Input(Tensor::Vector(values));
  std::vector<ValueId> results;
  for (const DataType type : {kFloat16, kBfloat16, kBool, kInt8, kUint8, kInt32, kUint64}) {
    results.push_back(Cast(t, Cast(t, x, type), kFloat32));
  }
  const ValueId longs = t.writer.Add("CastLike", {x, RandomInput(t, kInt64, {5})});
  const ValueId halves = RandomInput(t, kFloat16, {40});
  t.ExpectMatches({Stacked(t, results), Cast(t, longs, kInt16), Cast(t, halves, kBfloat16)},
                  "chain");
}

// Whatever broadcasts how, this is one launch of one of a few programs.
TEST(OpenClElementwise, ChainsBroadcastAndChangeType) {
  Sweep(40, [](Trial& t) {
    using enum DataType;
    const Shape full = RaggedShape(t, 4);
    const auto operand = [&](DataType type) {
      Shape shape(full.begin() + (t.Chance(3) ? t.Between(0, 4) : 0), full.end());
      for (int64_t& extent : shape) extent = t.Chance(4) ? 1 : extent;
      return RandomInput(t, type, shape, 4);
    };
    GraphWriter& w = t.writer;
    ValueId y =
        w.Add("Max", {operand(kFloat32), operand(kFloat32), Cast(t, operand(kInt64), kFloat32)});
    y = w.Add("Less", {y, operand(kFloat32)});
    y = w.Add("Xor", {w.Add("Not", {y}), Cast(t, operand(kInt8), kBool)});
    y = w.Add("Where", {y, operand(kFloat16), operand(kFloat16)});
    t.ExpectMatches({y}, "chain", 0);
    ExpectOneLaunch(t);
  });
}

TEST(OpenClElementwise, BroadcastsOverManyAxes) {
  Trial t(1);
  const ValueId y =
      t.writer.Add("Sub", {t.Input(Shape{2, 1, 3, 1, 2, 1, 4}), t.Input(Shape{3, 1, 2, 1, 3, 1})});
  t.ExpectMatches({y}, "chain");
}

TEST(OpenClElementwise, LongChainsAreCutAndWorkInPlace) {
  Trial t(1);
  GraphWriter& w = t.writer;
  const Shape shape{3, 37};
  ValueId y = t.Input(shape);
  for (int i = 0; i < 15; ++i) y = w.Add("Add", {y, t.Input(shape)});
  const ValueId clipped = w.Add("Clip", {y, kNoValue, t.Input(Shape{1, 1, 1})});
  const auto power = [&](ValueId x, float exponent) {
    return w.Add("Pow", {x, w.Constant(Tensor::Scalar(exponent))});
  };
  t.ExpectMatches(
      {w.Add("Sum", {power(y, 2), power(clipped, 3), w.Add("Clip", {y, t.Constant({})})})},
      "chain; chain; chain", 10);
}

TEST(OpenClElementwise, ArithmeticOnShapesStaysOnTheHost) {
  Trial t(1);
  GraphWriter& w = t.writer;
  const ValueId x = t.Input(t.Random({6, 4}), Dims{w.Symbol("n"), 4});
  const ValueId extents = Cast(t, w.Add("Shape", {x}), DataType::kFloat32);
  const ValueId scaled = w.Add("Mul", {extents, w.Constant(Tensor::Vector(Floats{0.5F, 2}))});
  t.ExpectMatches({w.Add("Neg", {w.Add("Reshape", {x, Cast(t, scaled, DataType::kInt64)})})},
                  "chain");
}

// The numbers are small integers, so nothing is rounded.
TEST(OpenClElementwise, BatchNormalizationOfHalves) {
  Trial t(1);
  const auto halves = [](const Tensor& tensor) {
    return Converted(Converted(tensor, DataType::kInt8), DataType::kFloat16);
  };
  const auto vector = [&](const Floats& values) {
    return t.writer.Constant(halves(Tensor::Vector(values)));
  };
  const ValueId y = t.writer.Add("BatchNormalization",
                                 {t.Input(halves(t.Random({2, 2, 3, 8}, 20))), vector({2, -8}),
                                  vector({1, 5}), vector({3, -1}), vector({4, 16})},
                                 {{"epsilon", 0.F}});
  t.ExpectMatches({y}, "chain");
  ExpectOneLaunch(t);
}

TEST(OpenClElementwise, BatchNormalization) {
  Sweep(6, [](Trial& t) {
    const Shape channels{t.Between(1, 9)};
    const ValueId x = t.Input(Shape{2, channels[0], 3, t.Between(1, 8)});
    const ValueId variance = t.writer.Constant(Tensor::Vector(Floats(channels[0], 0.3F)));
    t.ExpectMatches(
        {t.writer.Add("BatchNormalization", {x, t.Constant(channels), t.Constant(channels),
                                             t.Constant(channels), variance})},
        "chain");
    ExpectOneLaunch(t);
  });
}

}  // namespace
}  // namespace sennit::opencl::typed

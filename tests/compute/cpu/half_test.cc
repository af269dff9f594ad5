#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "compute/cpu/cpu_backend.h"
#include "compute/cpu/half/microkernels.h"
#include "compute/executor/executable.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "tests/compute/cpu/harness.h"

namespace sennit::cpu {
namespace {

// Small whole numbers are exact in both 16-bit types, as are short sums of their products, so the
// results must be those of float32.
Tensor WholeNumbers(Trial& t, const Shape& shape) {
  Tensor tensor = t.Random(shape, 1.5);
  for (float& element : tensor.elements<float>()) element = std::round(element);
  return tensor;
}

ValueId AddWholeConv(Trial& t, ValueId x, int64_t outputs, Attributes attributes,
                     ValueId residual = kNoValue) {
  const Ints kernel = std::get<Ints>(attributes.at("kernel_shape"));
  const int64_t channels = t.ShapeOf(x)[1] / std::get<int64_t>(attributes.at("group"));
  const ValueId w = t.writer.Constant(WholeNumbers(t, {outputs, channels, kernel[0], kernel[1]}));
  const ValueId bias = t.Chance(3) ? kNoValue : t.writer.Constant(WholeNumbers(t, {outputs}));
  return t.writer.Add(ops::kFusedConv, {x, w, bias, residual}, std::move(attributes));
}

// The clip keeps the output a small whole number.
Attributes ClippedSquareWindow(int64_t size, int64_t groups = 1) {
  Attributes attributes{
      {"kernel_shape", Ints(2, size)}, {"pads", Ints(4, size / 2)}, {"group", groups}};
  ops::Activation{ops::Activation::Kind::kClip, -20, 25}.Write(attributes);
  return attributes;
}

class CpuHalf : public testing::TestWithParam<Precision> {
 protected:
  void SetUp() override {
    if (FindArithmetic(Isa(), GetParam()) == nullptr) GTEST_SKIP() << "no such arithmetic here";
  }

  static const Microkernels& Isa() { return *AvailableLevels().front(); }
  static DataType Type() { return FindArithmetic(Isa(), GetParam())->type; }

  static void ExpectExact(Trial& t, const std::vector<ValueId>& outputs, std::string_view method) {
    t.isas = {&Isa()};
    t.options = {.precision = GetParam(), .winograd = false};
    t.ExpectMatches(outputs, absl::StrFormat("%s in %s", method, ToString(Type())));
  }

  static Tensor Product(const Tensor& a, const Tensor& b, const Microkernels& isa) {
    Trial t(1);
    t.writer.Output("y", t.writer.Add("MatMul", {t.Input(a), t.writer.Constant(b)}));
    const auto executable =
        Executable::Create(t.graph, std::make_shared<CpuBackend>(isa), {.precision = GetParam()});
    return executable.value()->Run({&a, 1}).value()[0];
  }
};

TEST_P(CpuHalf, AnyConvolution) {
  Sweep(40, [](Trial& t) {
    const int64_t groups = t.OneOf({1, 1, 2, 3});
    const Shape shape{t.Between(1, 2), groups * t.Between(2, 37 / groups), t.Between(1, 4),
                      t.Between(1, 11)};
    const int64_t size = t.Between(1, 3);
    Attributes attributes{{"kernel_shape", Ints(2, size)},
                          {"pads", Ints(4, size / 2)},
                          {"strides", Ints(2, t.Between(1, 2))},
                          {"group", groups}};
    t.AnyActivation().Write(attributes);
    const ValueId x = t.Input(WholeNumbers(t, shape));
    const int64_t outputs = groups * t.Between(1, 70 / groups);
    const Shape output = t.ShapeOf(AddWholeConv(t, x, outputs, attributes));
    const ValueId residual = t.Chance(2) ? t.Input(output) : kNoValue;
    ExpectExact(t, {AddWholeConv(t, x, outputs, attributes, residual)}, "");
  });
}

// Input, residual and output in each mix of types, and sums that pass through several slabs.
TEST_P(CpuHalf, ResidualBlocks) {
  Sweep(16, [](Trial& t) {
    const int64_t groups = t.Between(1, 2);
    const int64_t outer = groups * t.Between(2, 36);
    const int64_t inner = groups * (t.Chance(3) ? 180 : t.Between(2, 20));
    ValueId y = t.Input(WholeNumbers(t, {1, outer, t.Between(1, 2), t.Between(1, 7)}));
    if (!t.Chance(4)) y = AddWholeConv(t, y, outer, ClippedSquareWindow(1));
    for (int block = 0; block < 2; ++block) {
      const ValueId middle = AddWholeConv(t, y, inner, ClippedSquareWindow(1));
      y = AddWholeConv(t, middle, outer, ClippedSquareWindow(3, groups), y);
    }
    ExpectExact(t, {y}, "");
  });
}

TEST_P(CpuHalf, OnlyTensorsBetweenConvolutionsAreNarrow) {
  Trial t(1);
  ValueId y = t.Input(Shape{1, 40, 1, 1});
  for (int i = 0; i < 4; ++i) {
    y = AddWholeConv(t, y, 40, ClippedSquareWindow(1));
    if (i % 2 == 1) t.writer.Output(absl::StrFormat("y%d", i), y);
  }
  ASSERT_TRUE(CpuBackend(Isa()).Lower(t.graph, {.precision = GetParam()}).ok());
  std::vector<DataType> types;
  for (const Node& node : t.graph.nodes) {
    if (node.op_type().ends_with("Conv")) types.push_back(t.graph.info(node.outputs[0]).type);
  }
  EXPECT_EQ(types, (std::vector{Type(), DataType::kFloat32, Type(), DataType::kFloat32}));
}

TEST_P(CpuHalf, LargeMapsStillUseWinograd) {
  Trial t(1);
  ValueId y = t.Input(WholeNumbers(t, {1, 2, 16, 16}));
  y = AddWholeConv(t, y, 96, ClippedSquareWindow(1));
  y = AddWholeConv(t, y, 96, ClippedSquareWindow(3));
  t.isas = {&Isa()};
  t.options.precision = GetParam();
  t.ExpectMatches({y}, "winograd", 100);
}

TEST_P(CpuHalf, MatrixProducts) {
  Sweep(24, [](Trial& t) {
    const int64_t depth = t.Chance(8) ? 1601 : t.Between(1, 70);
    const int64_t columns = t.Between(1, 70);
    const int64_t rows = t.Between(1, 9);
    const bool transposed = t.Chance(2);
    Attributes attributes{{"transB", int64_t{transposed}}, {"alpha", t.OneOf({1.F, 0.5F})}};
    t.AnyActivation().Write(attributes);
    const std::vector<ValueId> inputs{
        t.Input(WholeNumbers(t, {2, rows, depth})),
        t.writer.Constant(
            WholeNumbers(t, transposed ? Shape{columns, depth} : Shape{depth, columns})),
        t.Weights({columns}), t.Chance(2) ? t.Input(Shape{2, rows, columns}) : kNoValue};
    ExpectExact(t, {t.writer.Add(ops::kFusedMatMul, inputs, attributes)}, "pointwise");
  });
}

TEST_P(CpuHalf, NonFiniteValuesStayInTheirRows) {
  Trial t(1);
  Tensor a = WholeNumbers(t, {5, 3});
  a.elements<float>()[3] = std::numeric_limits<float>::infinity();
  a.elements<float>()[9] = std::numeric_limits<float>::quiet_NaN();
  const ValueId b = t.writer.Constant(WholeNumbers(t, {3, 20}));
  ExpectExact(t, {t.writer.Add("MatMul", {t.Input(a), b})}, "pointwise");
}

TEST_P(CpuHalf, OperandsAreRoundedToNearest) {
  Trial t(1);
  const Tensor a = t.Random({100, 1});
  Tensor one = t.Random({1, 1});
  one.elements<float>()[0] = 1;
  const Tensor rounded = Product(a, one, Isa());
  for (size_t i = 0; i < a.elements<float>().size(); ++i) {
    const float x = a.elements<float>()[i];
    EXPECT_EQ(rounded.elements<float>()[i], GetParam() == Precision::kBf16
                                                ? static_cast<float>(Bfloat16(x))
                                                : static_cast<float>(Float16(x)));
  }
  EXPECT_TRUE(Product(a, one, kPortableMicrokernels) == a);
}

// In either 16-bit type, a running sum would stop growing long before this.
TEST_P(CpuHalf, LongSumsAreKeptInFloat32) {
  constexpr int64_t kDepth = 70001;
  Tensor ones = Tensor::Allocate(DataType::kFloat32, {kDepth}).value();
  std::fill_n(ones.elements<float>().data(), kDepth, 1.F);
  EXPECT_EQ(Product(ones, ones, Isa()).elements<float>()[0], kDepth);
}

INSTANTIATE_TEST_SUITE_P(Precisions, CpuHalf, testing::Values(Precision::kBf16, Precision::kF16),
                         [](const auto& test) { return std::string(ToString(test.param)); });

}  // namespace
}  // namespace sennit::cpu

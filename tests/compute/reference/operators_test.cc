// The fused operators, and edge cases that ONNX's own tests leave out.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "compute/reference/reference_backend.h"
#include "graph/core/graph_writer.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "graph/ops/registry.h"

namespace sennit {
namespace {

using testing::ElementsAre;
using ActivationKind = ops::Activation::Kind;

absl::StatusOr<std::vector<Tensor>> EvaluateOperator(std::string_view op,
                                                     const std::vector<Tensor>& inputs,
                                                     Attributes attributes = {}) {
  Graph graph;
  GraphWriter writer(graph);
  std::vector<ValueId> values;
  values.reserve(inputs.size());
  for (const Tensor& input : inputs) values.push_back(input ? writer.Constant(input) : kNoValue);
  writer.Add(op, values, std::move(attributes));
  SENNIT_RETURN_IF_ERROR(writer.status());
  return reference::Evaluate(graph.nodes.back(), inputs);
}

template <typename T = float>
std::vector<T> OperatorResult(std::string_view op, const std::vector<Tensor>& inputs,
                              Attributes attributes = {}) {
  return ToVector<T>(EvaluateOperator(op, inputs, std::move(attributes)).value()[0]);
}

Attributes WithActivation(const ops::Activation& activation, Attributes attributes = {}) {
  activation.Write(attributes);
  return attributes;
}

TEST(ReferenceOperators, CoverEverySchema) {
  for (const OperatorSchema& schema : ops::AllSchemas()) {
    EXPECT_TRUE(reference::Supports(Node{.schema = &schema}).ok()) << schema.name;
    EXPECT_EQ(ops::FindSchema(schema.name), &schema) << schema.name;
  }
}

TEST(ReferenceOperators, FusedConvActivatesAfterBiasAndResidual) {
  // The convolution alone gives {21, 32} and {-1, -1}.
  const std::vector<Tensor> inputs = {
      Tensor::Of<float>({1, 1, 3}, {1, 2, 3}), Tensor::Of<float>({2, 1, 2}, {1, 10, 1, -1}),
      Tensor::Vector<float>({-20, 2}), Tensor::Of<float>({1, 2, 2}, {1, 1, -3, 3})};
  EXPECT_THAT(
      OperatorResult(ops::kFusedConv, inputs, WithActivation({ActivationKind::kClip, 0, 6})),
      ElementsAre(2, 6, 0, 4));
}

TEST(ReferenceOperators, FusedMatMulScalesOnlyTheProduct) {
  // The product alone is {1, 3, 3, 7}.
  const std::vector<Tensor> inputs = {
      Tensor::Of<float>({2, 1, 2}, {1, 2, 3, 4}), Tensor::Of<float>({2, 2}, {1, 0, 1, 1}),
      Tensor::Vector<float>({-10, 1}), Tensor::Of<float>({2, 1, 2}, {0, 1, 2, 3})};
  const Attributes attributes =
      WithActivation({ActivationKind::kLeakyRelu, 0.5F}, {{"transB", int64_t{1}}, {"alpha", 2.0F}});
  EXPECT_THAT(OperatorResult(ops::kFusedMatMul, inputs, attributes), ElementsAre(-4, 8, -1, 18));
}

TEST(ReferenceOperators, FusedActivationsMatchTheirOperators) {
  const Tensor x = Tensor::Of<float>({5, 1}, {-4, -0.5, 0, 1.5, 7});
  const std::vector<std::pair<std::string_view, Attributes>> cases = {
      {"Relu", {}},        {"LeakyRelu", {}}, {"Sigmoid", {}},
      {"HardSigmoid", {}}, {"HardSwish", {}}, {"Swish", {}},
      {"Tanh", {}},        {"Gelu", {}},      {"Gelu", {{"approximate", "tanh"}}}};
  for (const auto& [op, attributes] : cases) {
    Graph graph;
    GraphWriter writer(graph);
    writer.Add(op, {writer.Constant(x)}, attributes);
    const Attributes fused = WithActivation(ops::AsActivation(graph, graph.nodes.back()).value());
    EXPECT_EQ(OperatorResult(ops::kFusedMatMul, {x, Tensor::Of<float>({1, 1}, {1})}, fused),
              OperatorResult(op, {x}, attributes))
        << op;
  }
}

TEST(ReferenceOperators, IntegersAreExactAndNeverTrap) {
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  const Tensor x = Tensor::Vector<int64_t>({kLeast, -7});
  const Tensor minus_one = Tensor::Scalar<int64_t>(-1);
  EXPECT_THAT(OperatorResult<int64_t>("Div", {x, minus_one}), ElementsAre(kLeast, 7));
  EXPECT_THAT(OperatorResult<int64_t>("Mod", {x, minus_one}), ElementsAre(0, 0));
  EXPECT_THAT(OperatorResult<int64_t>("Abs", {x}), ElementsAre(kLeast, 7));
  EXPECT_THAT(OperatorResult<int64_t>(
                  "Pow", {Tensor::Scalar<int64_t>(3), Tensor::Vector<int64_t>({39, -1})}),
              ElementsAre(4052555153018976267, 0));
  EXPECT_THAT(
      OperatorResult("BitShift", {Tensor::Scalar<uint8_t>(3), Tensor::Vector<uint8_t>({7, 200})},
                     {{"direction", "LEFT"}}),
      ElementsAre(128, 0));
  EXPECT_THAT(EvaluateOperator("Div", {x, Tensor::Scalar<int64_t>(0)}).status().ToString(),
              testing::HasSubstr("divisors other than 0"));
}

TEST(ReferenceOperators, GatherRefusesAnIndexOutOfRange) {
  EXPECT_THAT(
      EvaluateOperator("Gather", {Tensor::Vector<float>({1, 2}), Tensor::Scalar<int32_t>(-3)})
          .status()
          .ToString(),
      testing::HasSubstr("index in [-2, 2), got -3"));
}

TEST(ReferenceOperators, EmptyInputsGiveIdentities) {
  const Tensor none = Tensor::Of<int32_t>({1, 0}, {});
  EXPECT_THAT(OperatorResult<int32_t>("ReduceMax", {none}),
              ElementsAre(std::numeric_limits<int32_t>::min()));
  EXPECT_THAT(OperatorResult("ReduceMean", {none}), ElementsAre(0));
  EXPECT_THAT(OperatorResult("ReduceProd", {none}), ElementsAre(1));
  EXPECT_THAT(OperatorResult("MatMul", {none, none.Reshaped({0, 2})}), ElementsAre(0, 0));
}

TEST(ReferenceOperators, PadCropsBeforeItRepeats) {
  const std::vector<Tensor> inputs = {Tensor::Vector<float>({1, 2, 3, 4}),
                                      Tensor::Vector<int64_t>({-1, 4})};
  EXPECT_THAT(OperatorResult("Pad", inputs, {{"mode", "reflect"}}),
              ElementsAre(2, 3, 4, 3, 2, 3, 4));
  EXPECT_THAT(OperatorResult("Pad", inputs, {{"mode", "wrap"}}), ElementsAre(2, 3, 4, 2, 3, 4, 2));
}

}  // namespace
}  // namespace sennit

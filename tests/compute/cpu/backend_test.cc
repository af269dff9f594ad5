#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "compute/backend.h"
#include "compute/cpu/isa.h"
#include "compute/lowering/layout.h"
#include "tests/compute/cpu/harness.h"

namespace sennit::cpu {
namespace {

ValueId AddSameConv(Trial& t, ValueId x, int64_t inputs, int64_t outputs) {
  return t.writer.Add("Conv", {x, t.Constant({outputs, inputs, 3, 3}, 0.2F)},
                      {{"pads", Ints{1, 1, 1, 1}}});
}

// The Transposes that still move elements once `outputs` are lowered.
int64_t TransposesLeft(const Trial& t, const std::vector<ValueId>& outputs) {
  Graph graph = t.graph;
  for (const ValueId output : outputs) graph.outputs.push_back({"y", output});
  EXPECT_TRUE(LowerToChannelsLast(graph).ok());
  return std::count_if(graph.nodes.begin(), graph.nodes.end(),
                       [](const Node& node) { return node.op_type() == "Transpose"; });
}

TEST(CpuLayout, OnlyTheInputOfAClassifierIsTransposed) {
  Trial t(1);
  GraphWriter& w = t.writer;
  const Attributes channels{{"axis", int64_t{1}}};
  const ValueId x =
      t.Input(t.Random({2, 3, 9, 8}), Dims{w.Symbol("n"), 3, w.Symbol("h"), w.Symbol("w")});
  ValueId y = w.Add("Concat", {AddSameConv(t, x, 3, 5), AddSameConv(t, x, 3, 7)}, channels);
  y = w.Add("Relu", {w.Add("Mul", {y, t.Constant({12, 1, 1})})});
  y = w.Add("Mul", {y, w.Add("Sigmoid", {w.Add("GlobalAveragePool", {y})})});
  const std::vector<ValueId> halves =
      w.AddMany("Split", {y, w.Constant(Tensor::Vector(Ints{6, 6}))}, channels, 2);
  y = w.Add("Softmax", {w.Add("Add", {halves[0], AddSameConv(t, halves[1], 6, 6)})}, channels);
  y = w.Add("MaxPool", {y}, {{"kernel_shape", Ints{2, 2}}});
  const ValueId spatial = w.Constant(Tensor::Vector(Ints{-1, -2}));
  const std::vector<ValueId> outputs{w.Add("ReduceMean", {y, spatial}, {{"keepdims", int64_t{0}}}),
                                     w.Add("Flatten", {w.Add("ReduceMean", {y, spatial})})};
  EXPECT_EQ(TransposesLeft(t, outputs), 1);
  t.ExpectMatches(outputs, "indirect");
}

TEST(CpuLayout, AModelsOwnTransposesCancel) {
  Trial t(1);
  ValueId y = t.writer.Add("Transpose", {t.Input(Shape{1, 5, 6, 3})}, {{"perm", Ints{0, 3, 1, 2}}});
  y = t.writer.Add("Transpose", {AddSameConv(t, y, 3, 4)}, {{"perm", Ints{0, 2, 3, 1}}});
  EXPECT_EQ(TransposesLeft(t, {y}), 0);
  t.ExpectMatches({y}, "indirect");
}

TEST(CpuLayout, OperandsOfEveryRankBroadcast) {
  for (const Shape& shape :
       std::vector<Shape>{{}, {6}, {5, 6}, {4, 5, 6}, {4, 1, 1}, {2, 1, 5, 6}, {3, 1, 4, 1, 6}}) {
    Trial t(1);
    const ValueId y = AddSameConv(t, t.Input(Shape{1, 3, 5, 6}), 3, 4);
    t.ExpectMatches({y, t.writer.Add("Sub", {t.Weights(shape), y})}, "chain");
  }
}

TEST(CpuLayout, InputOfUnknownRank) {
  Trial t(1);
  const ValueId y = AddSameConv(t, t.Input(t.Random({2, 3, 5, 6}), std::nullopt), 3, 4);
  t.ExpectMatches({AddSameConv(t, t.writer.Add("Relu", {y}), 4, 2)}, "indirect");
}

TEST(CpuLayout, NodesKeepTheirOwnNames) {
  Trial t(1);
  t.writer.set_origin({.names = {"first"}});
  const ValueId y = AddSameConv(t, t.Input(Shape{1, 3, 5, 6}), 3, 4);
  t.writer.set_origin({.names = {"second"}});
  t.writer.Output("y", AddSameConv(t, y, 4, 4));
  ASSERT_TRUE(LowerToChannelsLast(t.graph).ok());
  std::vector<std::string> names;
  for (const Node& node : t.graph.nodes) names.push_back(NodeName(node));
  EXPECT_THAT(names, testing::ElementsAre("first", "first", "second", "second"));
}

TEST(CpuIsa, IsFoundByName) {
  EXPECT_EQ(FindIsa("").value(), AvailableLevels().front());
  for (const Microkernels* isa : AvailableLevels()) EXPECT_EQ(FindIsa(isa->name).value(), isa);
}

TEST(CpuIsa, ForcingOneThatIsMissingFails) {
  setenv("SENNIT_CPU_ISA", "altivec", 1);
  const absl::Status status = CreateBackend("cpu").status();
  unsetenv("SENNIT_CPU_ISA");
  EXPECT_THAT(status.ToString(),
              testing::AllOf(testing::HasSubstr("SENNIT_CPU_ISA"), testing::HasSubstr("portable"),
                             testing::HasSubstr("'altivec'")));
  EXPECT_EQ(CreateBackend("auto").value()->name(), "cpu");
}

}  // namespace
}  // namespace sennit::cpu

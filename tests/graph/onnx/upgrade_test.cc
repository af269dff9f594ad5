#include "graph/onnx/upgrade.h"

#include <gmock/gmock.h>

#include "tests/support/graph_checks.h"

namespace sennit::onnx {
namespace {

// Runs one node of an old opset. Its first input is a graph input and the others are constants.
absl::StatusOr<std::vector<Tensor>> RunOldNode(SourceNode node, const std::vector<Tensor>& inputs) {
  Graph graph;
  GraphWriter writer(graph);
  node.inputs = {writer.Input("x", inputs[0].type(), ToDims(inputs[0].shape()))};
  for (size_t i = 1; i < inputs.size(); ++i) node.inputs.push_back(writer.Constant(inputs[i]));
  SENNIT_ASSIGN_OR_RETURN(const auto outputs, WriteUpgraded(writer, std::move(node)));
  SENNIT_RETURN_IF_ERROR(writer.status());
  for (const ValueId output : outputs) writer.Output(std::to_string(output), output);
  return RunOnBackend(graph, {inputs[0]});
}

Tensor Matrix() { return Tensor::Of<float>({2, 3}, {1, 2, 3, 4, 5, 6}); }

// Checks the last output.
testing::AssertionResult Gives(const SourceNode& node, const Shape& shape, const Floats& elements,
                               const std::vector<Tensor>& inputs = {Matrix()}) {
  const auto outputs = RunOldNode(node, inputs);
  if (!outputs.ok()) return testing::AssertionFailure() << outputs.status();
  return TensorsClose(outputs->back(), Tensor::Of(shape, elements));
}

TEST(Upgrade, MovesAttributesToInputs) {
  EXPECT_TRUE(Gives({"Clip", 6, {}, {{"max", 4.0F}}}, {2, 3}, {1, 2, 3, 4, 4, 4}));
  EXPECT_TRUE(
      Gives({"Pad", 10, {}, {{"pads", Ints{0, 1, 0, -2}}, {"value", 9.0F}}}, {2, 2}, {9, 1, 9, 4}));
  EXPECT_TRUE(Gives({"Slice", 9, {}, {{"starts", Ints{1}}, {"ends", Ints{2}}, {"axes", Ints{1}}}},
                    {2, 1}, {2, 5}));
  EXPECT_TRUE(Gives({"Unsqueeze", 12, {}, {{"axes", Ints{1}}}}, {2, 1, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(Gives({"ReduceSum", 12, {}, {{"axes", Ints{1}}}}, {2, 1}, {6, 15}));
  EXPECT_TRUE(Gives({"ReduceMax", 17, {}, {{"axes", Ints{0}}}}, {1, 3}, {4, 5, 6}));
  EXPECT_TRUE(Gives({"Reshape", 4, {}, {{"shape", Ints{-1}}}}, {6}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(
      Gives({"Split", 11, {}, {{"axis", int64_t{1}}, {"split", Ints{2, 1}}}, 2}, {2, 1}, {3, 6}));
  EXPECT_TRUE(Gives({"Split", 13, {}, {}, 2}, {1, 3}, {4, 5, 6}));
}

TEST(Upgrade, SoftmaxBeforeOpset13SpansTheTrailingAxes) {
  const Tensor zeros = Tensor::Of({1, 2, 2}, Floats(4, 0));
  EXPECT_TRUE(Gives({"Softmax", 12}, {1, 2, 2}, Floats(4, 0.25F), {zeros}));
  EXPECT_TRUE(Gives({"Softmax", 13}, {1, 2, 2}, Floats(4, 0.5F), {zeros}));
  EXPECT_TRUE(Gives({"Softmax", 12}, {1, 1, 4}, Floats(4, 0.25F), {zeros.Reshaped({1, 1, 4})}));
  EXPECT_TRUE(Gives({"Hardmax", 11, {}, {{"axis", int64_t{0}}}}, {2, 3}, {0, 0, 0, 0, 0, 1}));
}

TEST(Upgrade, BroadcastsAtAnAxisBeforeOpset7) {
  EXPECT_TRUE(Gives({"Add", 6, {}, {{"broadcast", int64_t{1}}, {"axis", int64_t{0}}}}, {2, 3},
                    {11, 12, 13, 24, 25, 26}, {Matrix(), Tensor::Vector<float>({10, 20})}));
}

TEST(Upgrade, DropoutKeepsEverythingUnlessTraining) {
  EXPECT_TRUE(Gives({"Dropout", 7, {}, {{"ratio", 0.5F}}}, {2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(Gives({"Dropout", 7, {}, {}, 2}, {2, 3}, Floats(6, 1)));
  const auto training =
      RunOldNode({"Dropout", 13}, {Matrix(), Tensor::Scalar(0.5F), Tensor::Scalar(true)});
  EXPECT_THAT(training.status().ToString(), testing::HasSubstr("random results"));
}

TEST(Upgrade, RefusesAnAttributeOfTheWrongTypeOrOpset) {
  for (const SourceNode& node : {SourceNode{"Clip", 6, {}, {{"max", int64_t{4}}}},
                                 SourceNode{"Clip", 11, {}, {{"max", 4.0F}}}}) {
    EXPECT_THAT(RunOldNode(node, {Matrix()}).status().ToString(), testing::HasSubstr("'max'"));
  }
}

}  // namespace
}  // namespace sennit::onnx

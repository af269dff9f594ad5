#include "graph/builder/network.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "compute/executor/executable.h"
#include "compute/reference/reference_backend.h"
#include "graph/io/npy.h"
#include "graph/onnx/import.h"
#include "tests/support/scratch_folder.h"

namespace sennit::builder {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

// The graph as a server would see it.
Graph BuildAndImport(const Layer& layers) {
  return ImportOnnx((Network() << layers).ToOnnx().value()).value();
}

// Runs `layers` on one row.
std::vector<float> RunLayers(const Layer& layers, Shape shape, const std::vector<float>& row) {
  const auto executable = Executable::Create(BuildAndImport(Input("x", shape) << layers),
                                             std::make_shared<reference::ReferenceBackend>());
  shape.insert(shape.begin(), 1);
  const Tensor input = Tensor::Of(shape, row);
  return ToVector<float>(executable.value()->Run({&input, 1}).value().front());
}

// These two apply `layers` to a [batch,4,8,6] input.
std::string ResultDims(const Layer& layers) {
  const Graph graph = BuildAndImport(Input("x", {4, 8, 6}) << layers);
  return ToString(*graph.info(graph.outputs.back().value).dims, graph.symbols);
}
std::string BuildError(const Layer& layers) {
  return (Network() << Input("x", {4, 8, 6}) << layers).ToOnnx().status().ToString();
}

TEST(BuilderTest, InfersShapesWithAFreeBatchAxis) {
  const Random any(1);
  EXPECT_EQ(ResultDims(Convolution(
                {.channels = 6, .kernel = {3, 1}, .stride = {1, 2}, .groups = 2, .weights = any})),
            "[batch,6,6,3]");
  EXPECT_EQ(ResultDims(Convolution({.channels = 1, .padding = {{1, 0}, {2, 4}}, .weights = any})),
            "[batch,1,11,10]");
  EXPECT_EQ(ResultDims(Depthwise(
                {.multiplier = 2, .kernel = 3, .padding = {0, 1}, .dilation = 2, .weights = any})),
            "[batch,8,4,4]");
  EXPECT_EQ(
      ResultDims(Deconvolution(
          {.channels = 6, .kernel = 2, .stride = 2, .groups = 2, .weights = any, .bias = any})),
      "[batch,6,16,12]");
  EXPECT_EQ(ResultDims(Pooling({.kernel = 3})), "[batch,4,2,2]");
  EXPECT_EQ(ResultDims(GlobalPooling(Pool::kAverage)), "[batch,4,1,1]");
  EXPECT_EQ(ResultDims(FullyConnected({.channels = 7, .weights = any})), "[batch,7]");
  EXPECT_EQ(ResultDims(Reshape({-1, 12})), "[batch,16,12]");
  EXPECT_EQ(ResultDims(Concat({Relu(), Identity(), Tanh()}, -1)), "[batch,4,8,18]");
}

TEST(BuilderTest, UsesPyTorchsWeightLayouts) {
  const Tensor weights = Tensor::Of<float>({2, 2, 1, 1}, {1, 2, 3, 4});
  const Tensor bias = Tensor::Vector<float>({100, 200});
  EXPECT_THAT(
      RunLayers(Convolution({.channels = 2, .weights = weights, .bias = bias}), {2, 1, 1}, {1, 10}),
      ElementsAre(121, 243));
  EXPECT_THAT(RunLayers(Deconvolution({.channels = 2, .weights = weights}), {2, 1, 1}, {1, 10}),
              ElementsAre(31, 42));
  EXPECT_THAT(RunLayers(Depthwise({.multiplier = 2, .weights = weights.Reshaped({4, 1, 1, 1})}),
                        {2, 1, 1}, {1, 10}),
              ElementsAre(1, 2, 30, 40));
  EXPECT_THAT(
      RunLayers(FullyConnected({.channels = 2, .weights = weights.Reshaped({2, 2}), .bias = bias}),
                {2, 1}, {1, 10}),
      ElementsAre(121, 243));
}

TEST(BuilderTest, PoolsAndActivates) {
  EXPECT_THAT(RunLayers(Pooling({}), {1, 2, 2}, {1, 2, 3, 6}), ElementsAre(6));
  EXPECT_THAT(RunLayers(Pooling({.kind = Pool::kAverage, .kernel = 4, .padding = 1}), {1, 2, 2},
                        {1, 2, 3, 6}),
              ElementsAre(3));
  EXPECT_THAT(RunLayers(LeakyRelu(0.5F) << Clip(-3, 6), {3}, {-8, -2, 9}), ElementsAre(-3, -1, 6));
}

TEST(BuilderTest, Normalises) {
  BatchNormalisationOptions options = {
      .mean = Tensor::Vector<float>({1}), .variance = Tensor::Vector<float>({3}), .epsilon = 1};
  EXPECT_THAT(RunLayers(BatchNormalisation(options), {1, 2}, {1, 7}), ElementsAre(0, 3));
  options.scale = Tensor::Vector<float>({2});
  options.bias = Tensor::Vector<float>({10});
  EXPECT_THAT(RunLayers(BatchNormalisation(options), {1, 2}, {1, 7}), ElementsAre(10, 16));
  EXPECT_THAT(
      RunLayers(LocalResponseNormalisation({.size = 3, .alpha = 3, .beta = 0.5F, .bias = 4}),
                {2, 1, 1}, {1, 2}),
      Pointwise(FloatNear(1e-6F), {1 / 3.0F, 2 / 3.0F}));
}

TEST(BuilderTest, GivesEachBranchTheTensorOrItsPart) {
  EXPECT_THAT(RunLayers(Add({Relu(), Identity(), Clip(0, 1)}), {2}, {-1, 2}), ElementsAre(-1, 5));
  EXPECT_THAT(RunLayers(Split({1, 2}) << Concat({Identity(), Relu()}), {3}, {-1, -2, 3}),
              ElementsAre(-1, 0, 3));
}

TEST(BuilderTest, ReadsWeightsSavedAsDoubles) {
  const ScratchFolder folder;
  const Npy file(folder.path() / "weights.npy");
  ASSERT_TRUE(WriteNpy(file.path, Tensor::Of<double>({1, 2}, {2, 3})).ok());
  const Layer layer = FullyConnected({.channels = 1, .weights = file});
  EXPECT_THAT(RunLayers(layer, {2}, {1, 10}), ElementsAre(32));
  EXPECT_THAT(BuildError(layer), HasSubstr("weights.npy: expected shape [1,192], got [1,2]"));
}

TEST(BuilderTest, RandomWeightsAreTheSameEverywhere) {
  const Graph graph =
      BuildAndImport(Input("x", {3}) << FullyConnected({.channels = 1, .weights = Random(7)}));
  // From a separate implementation of SplitMix64, in Python.
  EXPECT_THAT(ToVector<float>(graph.info(graph.nodes.back().inputs[1]).constant),
              ElementsAre(-0.31160867F, -1.3667293F, 1.1335223F));
}

TEST(BuilderTest, NamesAndHintsReachTheFile) {
  const Layer block = Relu().Named("relu") << Tanh();
  const Graph graph =
      BuildAndImport(Input("x", {2}) << block.Named("a") << Target::kOpenCl
                                     << Add({Target::kCpu << block.Named("b"), Sigmoid()}));
  std::vector<std::pair<std::string, Target>> nodes;
  nodes.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) nodes.emplace_back(NodeName(node), node.origin.target);
  using ::testing::Pair;
  EXPECT_THAT(nodes,
              ElementsAre(Pair("a/relu", Target::kAny), Pair("a/Tanh_1", Target::kAny),
                          Pair("b/relu", Target::kCpu), Pair("b/Tanh_2", Target::kCpu),
                          Pair("Sigmoid_1", Target::kOpenCl), Pair("Add_1", Target::kOpenCl)));
}

TEST(BuilderTest, HasAnyNumberOfInputsAndOutputs) {
  const Graph graph = BuildAndImport(Input("x", {2}) << Relu() << Output("features")
                                                     << Add({Identity(), Input("y", {2})}));
  using ::testing::Field;
  EXPECT_THAT(graph.inputs, ElementsAre(Field(&Port::name, "x"), Field(&Port::name, "y")));
  EXPECT_THAT(graph.outputs,
              ElementsAre(Field(&Port::name, "features"), Field(&Port::name, "output")));
}

TEST(BuilderTest, ErrorsNameTheLayer) {
  const Random any(1);
  EXPECT_THAT(BuildError(Convolution({.channels = 2}).Named("stem")),
              AllOf(HasSubstr("layer 'stem': weights"), HasSubstr("[2,4,1,1], got nothing")));
  EXPECT_THAT(BuildError(Convolution({.weights = any})),
              HasSubstr("'Convolution_1': expected channels"));
  EXPECT_THAT(BuildError(Convolution({.channels = 2, .groups = 0, .weights = any})),
              HasSubstr("expected groups"));
  EXPECT_THAT(BuildError(Convolution({.channels = 3, .groups = 2, .weights = any})),
              HasSubstr("2 groups do not divide"));
  EXPECT_THAT(BuildError(Convolution({.channels = 2, .kernel = -1, .weights = any})),
              HasSubstr("'Convolution_1'"));
  EXPECT_THAT(BuildError(Convolution({.channels = 2, .stride = 0, .weights = any})),
              HasSubstr("'Convolution_1'"));
  EXPECT_THAT(BuildError(Reshape({-1}) << Depthwise({.weights = any})),
              AllOf(HasSubstr("'Depthwise_1'"), HasSubstr("got [192]")));
  EXPECT_THAT(BuildError(FullyConnected({.channels = 1, .weights = Npy("absent.npy")})),
              AllOf(HasSubstr("'FullyConnected_1'"), HasSubstr("absent.npy")));
  EXPECT_THAT(BuildError(Reshape({5, -1})), HasSubstr("rows of [4,8,6] to [5,-1]"));
  EXPECT_THAT(BuildError(Split({1, 1}) << Concat({Relu(), Relu()})), HasSubstr("'Split_1'"));
  EXPECT_THAT(BuildError(Add({Identity(), Pooling({})})), HasSubstr("layer 'Add_1'"));
}

TEST(BuilderTest, RefusesAMalformedStream) {
  EXPECT_THAT(Network().ToOnnx().status().ToString(), HasSubstr("must start with an Input"));
  EXPECT_THAT(BuildError(Split({2, 2}) << Relu()), HasSubstr("followed by a Concat or an Add"));
  EXPECT_THAT(BuildError(Split({1, 1, 2}) << Add({Relu(), Relu()})), HasSubstr("3 parts, got 2"));
  EXPECT_THAT(BuildError(Concat({})), HasSubstr("at least 2 branches"));
  EXPECT_THAT(BuildError(Relu().Named("a") << Tanh().Named("a")), HasSubstr("two layers"));
  EXPECT_THAT(BuildError(Relu() << Output("x")), HasSubstr("two inputs or outputs"));
}

}  // namespace
}  // namespace sennit::builder

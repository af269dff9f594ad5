#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compute/engine/engine.h"
#include "graph/builder/network.h"

namespace sennit::builder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(VisionLayers, TakeBranchesConstantsAndSeveralOutputs) {
  std::vector<uint8_t> doubled(256);
  for (size_t i = 0; i < doubled.size(); ++i) doubled[i] = static_cast<uint8_t>(2 * i);
  Network net;
  net << ImageInput("frame", {kAnySize, kAnySize, 1})
      << Vision("AbsDiff", {}, {Vision("Median", {{"size", 3}})})
      << Vision("Lookup", {}, {Tensor::Vector(doubled)})
      << Vision("Derivative", {{"border", "reflect"}}) << Outputs({"dx", "dy"})
      << Vision("Magnitude");
  const Tensor frame = Tensor::Of<uint8_t>({1, 1, 5, 1}, {1, 1, 9, 1, 1});
  const auto result = Engine::Load(net).value().Run({{"frame", frame}}).value();
  EXPECT_THAT(ToVector<int64_t>(result.output("dx")), ElementsAre(0, 16, 0, -16, 0));
  EXPECT_THAT(ToVector<int64_t>(result.output("dy")), ElementsAre(0, 0, 0, 0, 0));
  EXPECT_THAT(ToVector<float>(result.output("output")), ElementsAre(0, 16, 0, 16, 0));
}

TEST(VisionLayers, LeadFromFilesToANetwork) {
  Network net;
  net << EncodedImageInput("photo") << Vision("DecodeImage", {{"height", 24}, {"width", 32}})
      << Vision("Gaussian", {{"sigma", 1}}) << Vision("GaussianPyramid", {{"levels", 2}})
      << Select(1) << Vision("Normalise", {{"mean", {0.4, 0.5, 0.6}}, {"deviation", {1, 2, 3}}})
      << Convolution({.channels = 5, .kernel = 3, .weights = Random(1)});
  const Engine engine = Engine::Load(net).value();
  EXPECT_EQ(engine.inputs().front().type, DataType::kBytes);
  EXPECT_EQ(ToShape(std::span(*engine.outputs().front().dims).subspan(1)), (Shape{5, 4, 6}));
}

TEST(VisionLayers, NameWhatIsWrong) {
  const auto error = [](const Layer& layers) {
    return (Network() << ImageInput("x", {8, 8, 1}) << layers).ToOnnx().status().ToString();
  };
  EXPECT_THAT(error(Vision("Blur")), HasSubstr("layer 'Blur_1': there is no vision operator"));
  EXPECT_THAT(error(Vision("Box", {{"sise", 3}})), HasSubstr("'sise'"));
  EXPECT_THAT(error(Vision("GaussianPyramid")), HasSubstr("'levels' is missing"));
  EXPECT_THAT(error(Vision("Sobel")), HasSubstr("by a Select or Outputs"));
  EXPECT_THAT(error(Vision("Sobel") << Select(2)), HasSubstr("an index below 2"));
  EXPECT_THAT(error(Vision("Sobel") << Outputs({"dx"})), HasSubstr("each of 2 tensors"));
  EXPECT_THAT(error(Convolution({.channels = 1})), HasSubstr("Normalise"));
  EXPECT_THAT(error(ImageInput("y", {8, 8})), HasSubstr("{height, width, channels}"));
}

}  // namespace
}  // namespace sennit::builder

#include "compute/engine/engine.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "absl/strings/escaping.h"
#include "graph/builder/image_input.h"
#include "graph/builder/network.h"
#include "graph/core/bytes_tensor.h"
#include "graph/io/file.h"
#include "tests/support/scratch_folder.h"

namespace sennit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

builder::Network SumAndDifference() {
  builder::Network net;
  net << builder::Input("x", {2}) << builder::Output("same")
      << builder::FullyConnected(
             {.channels = 2, .weights = Tensor::Of<float>({2, 2}, {1, 1, 1, -1})});
  return net;
}

TEST(Engine, RunsAFileAndOwnsItsResults) {
  const ScratchFolder folder;
  ASSERT_TRUE(SumAndDifference().Save(folder.path() / "m.onnx").ok());
  const Engine engine = Engine::Load(folder.path() / "m.onnx").value();
  ASSERT_EQ(engine.inputs().size(), 1);
  EXPECT_EQ(engine.outputs().back().name, "output");

  std::vector<float> x = {3, 2};
  const Engine::Result result =
      engine.Run({{"x", Tensor::Borrow(DataType::kFloat32, {1, 2}, x.data())}}).value();
  x[0] = 0;
  EXPECT_THAT(ToVector<float>(result.output("same")), ElementsAre(3, 2));
  EXPECT_THAT(ToVector<float>(result.output("output")), ElementsAre(5, 1));
  EXPECT_FALSE(result.output("other"));
}

TEST(Engine, TakesImageFiles) {
  builder::Network net;
  net << builder::Input("x", {3, 2, 2}) << builder::Output("y");
  const std::string onnx =
      WithImageInput(net.ToOnnx().value(), {.deviation = {1.0F / 255}}).value();
  const ScratchFolder folder;
  ASSERT_TRUE(WriteFile(folder.path() / "m.onnx", onnx).ok());
  const Engine engine = Engine::Load(folder.path() / "m.onnx").value();

  // One pixel: 10, 20, 30.
  std::string png;
  ASSERT_TRUE(
      absl::Base64Unescape("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAA"
                           "DElEQVR4nGPgEpEDAABoAD1UCKP3AAAAAElFTkSuQmCC",
                           &png));
  const Tensor y = engine.Run({{"x", BytesTensor({png, png}).value()}}).value().output("y");
  ASSERT_THAT(y.shape(), ElementsAre(2, 3, 2, 2));
  EXPECT_NEAR(y.elements<float>().front(), 10, 1e-4);
  EXPECT_NEAR(y.elements<float>().back(), 30, 1e-4);
  EXPECT_THAT(std::string(engine.Run({{"x", BytesTensor({png, ""}).value()}}).status().message()),
              HasSubstr("image 1"));
}

TEST(Engine, RunsFromSeveralThreads) {
  for (const int threads : {1, 2}) {
    const Engine engine = Engine::Load(SumAndDifference(), {.threads = threads}).value();
    std::vector<std::jthread> callers;
    for (const float b : {1.0F, 2.0F, 3.0F}) {
      callers.emplace_back([engine, b] {
        for (int i = 0; i < 20; ++i) {
          const auto result = engine.Run({{"x", Tensor::Of<float>({1, 2}, {10, b})}});
          EXPECT_THAT(ToVector<float>(result.value().output("output")),
                      ElementsAre(10 + b, 10 - b));
        }
      });
    }
  }
}

TEST(Engine, NamesWhatIsWrong) {
  const auto error = [](const auto& result) { return result.status().ToString(); };
  const ScratchFolder folder;
  EXPECT_THAT(error(Engine::Load(folder.path() / "absent.onnx")), HasSubstr("absent.onnx"));
  EXPECT_THAT(error(Engine::Load(SumAndDifference(), {.backend = "tpu"})), HasSubstr("'tpu'"));
  EXPECT_THAT(error(Engine::Load(SumAndDifference(), {.threads = 0})), HasSubstr("threads"));
  const Engine engine = Engine::Load(SumAndDifference()).value();
  EXPECT_THAT(error(engine.Run({})), HasSubstr("'x' is missing"));
  EXPECT_THAT(error(engine.Run({{"x", Tensor::Of<float>({1, 1}, {1})}})), HasSubstr("[batch,2]"));
}

}  // namespace
}  // namespace sennit

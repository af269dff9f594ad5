// On a device without tensor cores these tests emulate the instructions, and so check all else.
#include <gmock/gmock.h>

#include <cmath>

#include "compute/executor/executable.h"
#include "compute/opencl/families.h"
#include "compute/opencl/tensor_core/launches.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "tests/compute/opencl/harness.h"

namespace sennit::opencl::tensor_core {
namespace {

// Shared for its programs, and never destroyed: a driver may be gone before static objects are.
const std::shared_ptr<OpenClBackend>& SharedBackend() {
  static const auto* backend = new auto(OpenClBackend::Create(TestDevice(), {}).value());
  return *backend;
}

bool IsEmulated() { return !HasTensorCores(SharedBackend()->device().info()); }

// With the shortest ring, if the device has less local memory than NVIDIA's.
WarpTile FitToDevice(WarpTile tile) {
  if (SharedBackend()->device().info().local_bytes < (48 << 10)) tile.slices = tile.stages = 2;
  return tile;
}

// Operands are multiples of 1/8 and 1/64, which both formats hold and whose sums are exact. So the
// results must be the reference's, however a kernel orders them.
class TensorCoreTrial : public RandomGraph {
 public:
  TensorCoreTrial(uint64_t seed, DataType type) : RandomGraph(seed), type_(type) {
    options.precision = Precision::kTf32;
    tolerance = 0;
  }

  void AddMatMul(int64_t rows, int64_t depth, int64_t columns) {
    const int64_t transposed = Between(0, 1);
    const Shape b = transposed == 1 ? Shape{columns, depth} : Shape{depth, columns};
    Add(ops::kFusedMatMul, {Activations({rows, depth}), Parameters(b)}, {{"transB", transposed}});
  }

  void AddConv(int64_t groups, int64_t channels, int64_t columns) {
    const auto pair = [&] { return Ints{Between(1, 2), Between(1, 2)}; };
    const Shape input = {2, groups * channels, Between(5, 7), Between(7, 9)};
    const Shape weights = {groups * columns, channels, Between(1, 3), Between(2, 3)};
    const Ints pads = {Between(0, 2), Between(0, 2), Between(0, 2), Between(0, 2)};
    Add(ops::kFusedConv, {Activations(input), Parameters(weights)},
        {{"group", groups}, {"strides", pair()}, {"dilations", pair()}, {"pads", pads}});
  }

  // Returns the names of the kernels that ran.
  std::string ExpectMatches(decltype(Settings::choose) choose) {
    SharedBackend()->settings().choose = std::move(choose);
    const std::vector<Tensor> expected = Finish({output}).value();
    std::string kernels;
    const auto observer = [&](const StepReport& step) {
      absl::StrAppendFormat(&kernels, "%s; ", step.kernel);
    };
    const auto actual = Executable::Create(graph, SharedBackend(), options)
                            .value()
                            ->Run(inputs(), {.observer = observer});
    SCOPED_TRACE(kernels);
    EXPECT_EQ(actual.status(), absl::OkStatus());
    if (actual.ok()) ExpectClose(*actual, expected, 0);
    return kernels;
  }

  // No other kernel can stand in for this one.
  std::string ExpectMatchesWith(const WarpTile& tile, int64_t parts = 1) {
    const Instructions instructions = IsEmulated() ? Instructions::kEmulated : Instructions::kPtx;
    std::string kernels =
        ExpectMatches([&](Device&, const KernelRequest& request, Candidates& candidates) {
          if (const std::optional<ChunkedProduct> product = ChunkedProduct::Of(request)) {
            candidates = {MakeCandidate(request, *product, {*product, tile, parts}, instructions)};
          }
        });
    EXPECT_THAT(kernels, testing::HasSubstr("tensor "));
    return kernels;
  }

  ValueId output = kNoValue;

 private:
  ValueId Activations(const Shape& shape) { return Input(Coarse(shape, 8)); }
  ValueId Parameters(const Shape& shape) { return writer.Constant(Coarse(shape, 64)); }

  // Without negative zeros, since FP16 results are compared bit for bit.
  Tensor Coarse(const Shape& shape, float denominator) {
    const Tensor wide = Random(shape, 8);
    for (float& element : wide.elements<float>()) element = (std::round(element) / denominator) + 0;
    Tensor tensor = Tensor::Allocate(type_, shape).value();
    ConvertElements(wide, tensor);
    return tensor;
  }

  // At times with a bias, a residual and a clip.
  void Add(std::string_view op_type, std::vector<ValueId> inputs, Attributes attributes) {
    const Shape shape = ShapeOf(writer.Add(op_type, inputs, attributes));
    graph.nodes.pop_back();
    inputs.push_back(Chance(4) ? kNoValue : Parameters({shape[1]}));
    inputs.push_back(Chance(2) ? kNoValue : Activations(shape));
    if (Chance(2)) ops::Activation{ops::Activation::Kind::kClip, -0.25, 3}.Write(attributes);
    output = writer.Add(op_type, inputs, attributes);
  }

  DataType type_;
};

// Tensor cores take every tile in both types. The emulation, whose programs are slow to build,
// takes one type with each.
void SweepTiles(std::span<const WarpTile> tiles,
                void (*test)(TensorCoreTrial& trial, const WarpTile& tile)) {
  const size_t rounds = IsEmulated() ? 1 : 8;
  for (size_t round = 0; round < rounds && !testing::Test::HasFailure(); ++round) {
    for (size_t i = 0; i < tiles.size(); ++i) {
      const size_t seed = 1 + i + (round * tiles.size());
      SCOPED_TRACE(absl::StrFormat("seed %d", seed));
      TensorCoreTrial trial(
          seed, (tiles.size() - i + round) % 2 == 0 ? DataType::kFloat16 : DataType::kFloat32);
      test(trial, FitToDevice(tiles[i]));
    }
  }
}

// For what does not depend on the tile. Two, so that the emulation takes both types.
void SweepSmallTiles(void (*test)(TensorCoreTrial& trial, const WarpTile& tile)) {
  SweepTiles(WarpTiles().last(2), test);
}

TEST(TensorCores, MultiplyMatrices) {
  SweepTiles(WarpTiles(), [](TensorCoreTrial& t, const WarpTile& tile) {
    t.AddMatMul(tile.rows() + t.Between(1, 20), 8 * t.Between(1, 9),
                tile.columns() + (8 * t.Between(1, 5)));
    t.ExpectMatchesWith(tile);
  });
}

TEST(TensorCores, Convolve) {
  SweepTiles(WarpTiles(), [](TensorCoreTrial& t, const WarpTile& tile) {
    t.AddConv(t.Between(1, 2), 8 * t.Between(1, 3), 8 * t.Between(1, 5));
    t.ExpectMatchesWith(tile);
  });
}

TEST(TensorCores, SplitADepthThatGoesRoundTheRing) {
  SweepTiles(WarpTiles(), [](TensorCoreTrial& t, const WarpTile& tile) {
    t.AddMatMul(t.Between(1, 20), 8 * ((2 * tile.stages * tile.step_chunks()) + t.Between(1, 7)),
                8 * t.Between(1, 4));
    EXPECT_THAT(t.ExpectMatchesWith(tile, 2), testing::HasSubstr("split 2"));
  });
}

TEST(TensorCores, MultiplyRaggedMatrices) {
  SweepSmallTiles([](TensorCoreTrial& t, const WarpTile& tile) {
    t.AddMatMul(t.Between(1, 40), (2 * t.Between(0, 20)) + 1, (2 * t.Between(0, 30)) + 1);
    t.ExpectMatchesWith(tile, 2);
  });
}

TEST(TensorCores, ConvolveFewChannels) {
  SweepSmallTiles([](TensorCoreTrial& t, const WarpTile& tile) {
    t.AddConv(1, t.OneOf({1, 3, 7}), 8 * t.Between(1, 5));
    t.ExpectMatchesWith(tile);
  });
}

TEST(TensorCores, RoundToTheNearestTf32) {
  constexpr int64_t kSize = 16;
  Floats identity(kSize * kSize);
  for (int64_t i = 0; i < kSize; ++i) identity[i * (kSize + 1)] = 1;
  const Tensor weights = Tensor::Allocate(DataType::kFloat32, {kSize, kSize}).value();
  ConvertElements(Tensor::Vector(identity), weights);
  TensorCoreTrial t(1, DataType::kFloat32);
  t.output = t.writer.Add("MatMul", {t.Input(Shape{kSize, kSize}), t.writer.Constant(weights)});
  // Truncation would be off by up to twice as much.
  t.tolerance = 0x1p-11;
  t.ExpectMatchesWith(FitToDevice(WarpTiles().back()));
}

struct Choice {
  bool is_proposed = false;
  bool is_used = false;
};

// What becomes of the tensor cores' kernels if the test device claims this capability.
Choice ChooseWith(int capability, Precision precision) {
  Choice choice;
  const auto choose = [&](Device& device, const KernelRequest& request, Candidates& candidates) {
    DeviceInfo claimed = device.info();
    claimed.nvidia_capability = capability;
    Candidates proposed;
    kTensorCoreFamily.propose(request, claimed, proposed);
    choice.is_proposed |= !proposed.empty();
    std::erase_if(candidates, [](const Candidate& c) { return c.name.starts_with("tensor "); });
    candidates.insert(candidates.begin(), proposed.begin(), proposed.end());
  };
  TensorCoreTrial trial(1, DataType::kFloat32);
  trial.options.precision = precision;
  trial.AddMatMul(20, 24, 16);
  choice.is_used = trial.ExpectMatches(choose).starts_with("tensor ");
  return choice;
}

TEST(TensorCores, GiveWayToAPortableKernelWherePtxDoesNotBuild) {
  const Choice choice = ChooseWith(80, Precision::kTf32);
  EXPECT_TRUE(choice.is_proposed);
  EXPECT_EQ(choice.is_used, !IsEmulated());
}

TEST(TensorCores, AreNotProposedForOlderGpusOrFullPrecision) {
  EXPECT_FALSE(ChooseWith(75, Precision::kTf32).is_proposed);
  EXPECT_FALSE(ChooseWith(90, Precision::kF32).is_proposed);
  EXPECT_FALSE(ChooseWith(90, Precision::kBf16).is_proposed);
}

}  // namespace
}  // namespace sennit::opencl::tensor_core

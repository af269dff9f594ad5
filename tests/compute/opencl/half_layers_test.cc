// The layers that are not products, on FP16 tensors.
#include "graph/ops/convolution.h"
#include "tests/compute/opencl/harness.h"

namespace sennit::opencl {
namespace {

class OpenClHalfLayers : public testing::Test {
 protected:
  OpenClHalfLayers() {
    // One step of FP16: both backends round a result once.
    t_.tolerance = 0x1p-10;
    t_.small_device = false;
  }

  Tensor Halves(const Shape& shape) {
    Tensor halves = Tensor::Allocate(DataType::kFloat16, shape).value();
    ConvertElements(t_.Random(shape), halves);
    return halves;
  }
  ValueId Input(const Shape& shape) { return t_.Input(Halves(shape)); }
  ValueId Constant(const Shape& shape) { return t_.writer.Constant(Halves(shape)); }

  void Add(std::string_view op_type, const std::vector<ValueId>& inputs,
           const Attributes& attributes = {}) {
    const ValueId y = t_.writer.Add(op_type, inputs, attributes);
    outputs_.push_back(
        t_.writer.Add("Cast", {y}, {{"to", static_cast<int64_t>(DataType::kFloat32)}}));
  }
  void ExpectMatches(std::string_view kernel) {
    t_.only = kernel;
    t_.ExpectMatches(outputs_, kernel, 0.01F);
  }

  Trial t_{1};
  std::vector<ValueId> outputs_;
};

TEST_F(OpenClHalfLayers, Windows) {
  const Shape shape = {2, 8, 5, 7};
  const ValueId x = Input(shape);
  Add(ops::kFusedConv, {x, Constant({8, 1, 3, 3}), Input({8}), Input(shape)},
      {{"group", 8L}, {"pads", Ints(4, 1)}});
  Add("ConvTranspose", {x, Constant({8, 3, 2, 2})}, {{"strides", Ints{2, 2}}});
  Add("MaxPool", {x}, {{"kernel_shape", Ints{3, 3}}});
  ExpectMatches("depthwise tile 2x2");
}

TEST_F(OpenClHalfLayers, Lines) {
  const ValueId x = Input({3, 5, 24});
  Add("LayerNormalization", {x, Constant({24}), Constant({24})});
  Add("Softmax", {Input({2, 9})});
  Add("ReduceMean", {x, t_.writer.Constant(Tensor::Vector(Ints{0, 2}))});
  ExpectMatches("64x4");
}

TEST_F(OpenClHalfLayers, Attention) {
  const Shape shape = {1, 2, 11, 16};
  Add("Attention", {Input(shape), Input(shape), Input(shape)});
  ExpectMatches("attention 16x32");
}

}  // namespace
}  // namespace sennit::opencl

#include <gmock/gmock.h>

#include "graph/core/graph_writer.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"
#include "tests/support/graph_checks.h"

namespace sennit {
namespace {

constexpr const char* kConvWithTail = "ai.sennit.FusedConv";
constexpr const char* kMatMulWithTail = "ai.sennit.FusedMatMul";

class Passes : public testing::Test {
 protected:
  // Free axes get the size 3.
  ValueId Input(const Dims& dims) {
    Shape shape;
    for (const Dim dim : dims) shape.push_back(dim.is_number() ? dim.number() : 3);
    inputs_.push_back(SeededTensor(shape, ++seed_));
    return writer_.Input("x" + std::to_string(seed_), DataType::kFloat32, dims);
  }
  Dim Batch() { return writer_.Symbol("batch"); }
  ValueId Image() { return Input({Batch(), 4, 4, 4}); }
  ValueId Weights(const Shape& shape, float low = -1) {
    return writer_.Constant(SeededTensor(shape, ++seed_, low));
  }
  ValueId List(const Ints& numbers) { return writer_.Constant(Tensor::Vector(numbers)); }
  ValueId Add(const std::string& op_type, std::vector<ValueId> inputs, Attributes attributes = {}) {
    writer_.set_origin({{op_type + std::to_string(graph_.nodes.size())}, target_});
    return writer_.Add(op_type, std::move(inputs), std::move(attributes));
  }
  ValueId Conv(ValueId x) { return Add("Conv", {x, Weights({4, 4, 1, 1}), Weights({4})}); }
  ValueId Norm(ValueId x, int64_t channels = 4) {
    const Shape shape = {channels};
    return Add("BatchNormalization",
               {x, Weights(shape), Weights(shape), Weights(shape), Weights(shape, 0.1F)},
               {{"epsilon", 0.05F}});
  }
  ValueId Reshape(ValueId x, const Ints& target) { return Add("Reshape", {x, List(target)}); }
  // [the first extent of `x`, rest...], computed as exporters do.
  ValueId LeadingExtentAnd(ValueId x, const Ints& rest) {
    const ValueId extent = Add("Gather", {Add("Shape", {x}), List({0})});
    return Add("Concat", {extent, List(rest)}, {{"axis", int64_t{0}}});
  }

  // Optimises a copy of the graph, checks that it gives the same results even after being saved,
  // and returns its operators.
  Strings Optimised(const std::vector<ValueId>& outputs, const Strings& disabled = {}) {
    graph_.outputs.clear();
    for (const ValueId output : outputs) writer_.Output("y" + std::to_string(output), output);
    EXPECT_EQ(writer_.status(), absl::OkStatus());
    optimised_ = graph_;
    EXPECT_EQ(Optimise(optimised_, reference::ReferenceEvaluator(), disabled), absl::OkStatus());
    const Graph saved = ImportOnnx(ExportOnnx(optimised_).value()).value();
    const std::vector<Tensor> expected = RunOnBackend(graph_, inputs_).value();
    const std::vector<Tensor> actual = RunOnBackend(saved, inputs_).value();
    for (size_t i = 0; i < outputs.size(); ++i) EXPECT_TRUE(TensorsClose(actual[i], expected[i]));
    return OpTypesOf(saved);
  }
  Strings Optimised(ValueId output) { return Optimised(std::vector{output}); }
  Ints LastTarget() const {
    return ToVector<int64_t>(optimised_.info(optimised_.nodes.back().inputs[1]).constant);
  }

  Graph graph_;
  Graph optimised_;
  GraphWriter writer_{graph_};
  Target target_ = Target::kAny;
  std::vector<Tensor> inputs_;
  uint64_t seed_ = 0;
};

TEST_F(Passes, FoldsConstantsAndStaticShapes) {
  const ValueId x = Input({2, 3});
  EXPECT_EQ(Optimised(Add("Add", {x, Add("Exp", {Add("Transpose", {Weights({3, 2})})})})),
            Strings{"Add"});
  EXPECT_EQ(Optimised(Add("Shape", {x})), Strings{});
  const ValueId dims = Add("Shape", {Input({Batch(), 5})});
  EXPECT_EQ(Optimised(Add("Gather", {dims, List({1})})), Strings{});
  EXPECT_EQ(Optimised(dims), Strings{"Shape"});
}

TEST_F(Passes, DoesNotFoldIntoFarLargerConstants) {
  EXPECT_EQ(Optimised(Add("Expand", {Weights({1}), List({8, 8})})), Strings{});
  EXPECT_EQ(Optimised(Add("Expand", {Weights({1}), List({256, 256})})), Strings{"Expand"});
  const ValueId bytes = writer_.Constant(Tensor::Vector(std::vector<int8_t>(1 << 16, 3)));
  EXPECT_EQ(Optimised(Add("Cast", {bytes}, {{"to", int64_t{1}}})), Strings{"Cast"});
}

TEST_F(Passes, LeavesAFailingNodeForRunTime) {
  struct Failing final : Evaluator {
    absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& /*node*/,
                                                 std::span<const Tensor> /*in*/) const override {
      return Invalid("no");
    }
  };
  writer_.Output("y", Add("Exp", {Weights({2})}));
  EXPECT_EQ(Optimise(graph_, Failing()), absl::OkStatus());
  EXPECT_EQ(OpTypesOf(graph_), Strings{"Exp"});
}

TEST_F(Passes, FoldsBatchNormIntoConvolutions) {
  const ValueId x = Image();
  EXPECT_EQ(Optimised(Norm(Conv(x))), Strings{"Conv"});
  EXPECT_EQ(NodeName(optimised_.nodes[0]), "Conv0+BatchNormalization1");
  const Attributes grouped = {{"group", int64_t{2}}};
  EXPECT_EQ(Optimised(Norm(Add("Conv", {x, Weights({6, 2, 3, 3})}, grouped), 6)), Strings{"Conv"});
  EXPECT_EQ(Optimised(Norm(Add("ConvTranspose", {x, Weights({4, 3, 2, 2})}, grouped), 6)),
            Strings{"ConvTranspose"});
}

TEST_F(Passes, KeepsBatchNormThatCannotFold) {
  const ValueId x = Image();
  const ValueId conv = Conv(x);
  EXPECT_EQ(Optimised({conv, Norm(conv)}), (Strings{"Conv", "BatchNormalization"}));
  EXPECT_EQ(Optimised(Norm(Add("Relu", {Conv(x)}))),
            (Strings{kConvWithTail, "BatchNormalization"}));
  EXPECT_EQ(Optimised(Norm(Add("Conv", {x, Input({4, 4, 1, 1})}))),
            (Strings{"Conv", "BatchNormalization"}));
  const ValueId shared = Weights({4, 4, 1, 1});
  EXPECT_EQ(Optimised(Norm(Add("Conv", {Add("Conv", {x, shared}), shared}))),
            (Strings{"Conv", "Conv", "BatchNormalization"}));
}

TEST_F(Passes, FoldsOnlyPerChannelArithmetic) {
  const ValueId x = Image();
  const ValueId scaled = Add("Mul", {Weights({4, 1, 1}), Conv(x)});
  EXPECT_EQ(Optimised(Add("Mul", {Add("Add", {scaled, Weights({1, 4, 1, 1})}), Weights({})})),
            Strings{"Conv"});
  // These line up with the width, the height, and a new axis.
  for (const Shape& shape : {Shape{4}, Shape{4, 1}, Shape{1, 1, 4, 1, 1}}) {
    EXPECT_EQ(Optimised(Add("Add", {Conv(x), Weights(shape)})), (Strings{"Conv", "Add"}));
  }
  EXPECT_EQ(Optimised(Add("Mul", {Conv(x), writer_.Constant(Tensor::Scalar(INFINITY))})),
            (Strings{"Conv", "Mul"}));
}

TEST_F(Passes, ConvertsGemm) {
  const ValueId x = Input({3, 5});
  const Attributes scaled = {{"transB", int64_t{1}}, {"alpha", 0.5F}, {"beta", 2.0F}};
  for (const Shape& bias : {Shape{}, Shape{3}, Shape{1, 3}}) {
    EXPECT_EQ(Optimised(Add("Relu", {Add("Gemm", {x, Weights({3, 5}), Weights(bias)}, scaled)})),
              Strings{kMatMulWithTail});
  }
  EXPECT_EQ(Optimised(Add("Gemm", {x, Weights({5, 3}), Input({3, 3})})), Strings{kMatMulWithTail});
  EXPECT_EQ(Optimised(Add("Gemm", {x, Weights({3, 5}), Input({3, 3})}, scaled)), Strings{"Gemm"});
  EXPECT_EQ(Optimised(Add("Gemm", {x, Weights({5, 3}), Weights({3, 1})})), Strings{"Gemm"});
  EXPECT_EQ(Optimised(Add("Gemm", {x, Weights({3, 2})}, {{"transA", int64_t{1}}})),
            Strings{"Gemm"});
}

TEST_F(Passes, DoesNotRepeatAScalarBiasForBillionsOfColumns) {
  const ValueId x = Input({1, 7});
  const ValueId wide = writer_.Input("w", DataType::kFloat32, Dims{7, int64_t{1} << 36});
  writer_.Output("gemm", Add("Gemm", {x, wide, Weights({1})}));
  writer_.Output("sum", Add("Add", {Add("MatMul", {x, wide}), Weights({1})}));
  EXPECT_EQ(Optimise(graph_, reference::ReferenceEvaluator()), absl::OkStatus());
  EXPECT_EQ(OpTypesOf(graph_), (Strings{"Gemm", "MatMul", "Add"}));
}

TEST_F(Passes, FusesOnlyARealBias) {
  const ValueId x = Input({Batch(), 4, 4});
  const auto biased = [&](const Shape& weights, const Shape& bias) {
    return Optimised(Add("Add", {Weights(bias), Add("MatMul", {x, Weights(weights)})}));
  };
  EXPECT_EQ(biased({4, 4}, {4}), Strings{kMatMulWithTail});
  EXPECT_EQ(biased({4, 4}, {1, 1, 4}), Strings{kMatMulWithTail});
  EXPECT_EQ(biased({4, 4}, {4, 1}), (Strings{"MatMul", "Add"}));
  EXPECT_EQ(biased({4, 4}, {1, 1, 1, 4}), (Strings{"MatMul", "Add"}));
  EXPECT_EQ(biased({4, 1}, {4}), (Strings{"MatMul", "Add"}));
  EXPECT_EQ(biased({4}, {4}), (Strings{"MatMul", "Add"}));
}

TEST_F(Passes, FusesActivations) {
  const ValueId x = Image();
  for (const char* activation : {"Relu", "LeakyRelu", "Sigmoid", "HardSwish", "Tanh", "Gelu"}) {
    EXPECT_EQ(Optimised(Add(activation, {Conv(x)})), Strings{kConvWithTail}) << activation;
  }
  EXPECT_EQ(Optimised(Add("Clip", {Conv(x), kNoValue, Weights({})})), Strings{kConvWithTail});
  EXPECT_EQ(Optimised(Add("Clip", {Conv(x), Input({})})), (Strings{"Conv", "Clip"}));
  EXPECT_EQ(Optimised(Add("Tanh", {Add("Relu", {Conv(x)})})), (Strings{kConvWithTail, "Tanh"}));
}

TEST_F(Passes, FusesGatedActivations) {
  const ValueId x = Image();
  const auto gated = [&](const std::string& gate, const Attributes& attributes) {
    const ValueId conv = Conv(x);
    return Optimised(Add("Mul", {conv, Add(gate, {conv}, attributes)}));
  };
  EXPECT_EQ(gated("Sigmoid", {}), Strings{kConvWithTail});
  EXPECT_EQ(gated("HardSigmoid", {{"alpha", 1.0F / 6}}), Strings{kConvWithTail});
  EXPECT_EQ(gated("HardSigmoid", {}), (Strings{"Conv", "HardSigmoid", "Mul"}));
  EXPECT_EQ(Optimised(Add("Mul", {Image(), Add("Sigmoid", {x})})), (Strings{"Sigmoid", "Mul"}));
}

TEST_F(Passes, DoesNotFusePastAnotherReaderOrTarget) {
  const ValueId conv = Conv(Image());
  const ValueId relu = Add("Relu", {conv});
  EXPECT_EQ(Optimised({relu, Add("Neg", {conv})}), (Strings{"Conv", "Relu", "Neg"}));
  EXPECT_EQ(Optimised({relu, conv}), (Strings{"Conv", "Relu"}));
  target_ = Target::kOpenCl;
  EXPECT_EQ(Optimised(Add("Relu", {conv})), (Strings{"Conv", "Relu"}));
}

TEST_F(Passes, FusesAResidualOfProvablyEqualShape) {
  const ValueId x = Image();
  EXPECT_EQ(Optimised(Add("Relu", {Add("Add", {x, Norm(Conv(x))})})), Strings{kConvWithTail});
  EXPECT_EQ(optimised_.nodes[0].origin.names.size(), 4);
  const ValueId early = Conv(x);
  EXPECT_EQ(Optimised(Add("Add", {early, Add("Neg", {x})})), (Strings{"Neg", kConvWithTail}));
  EXPECT_EQ(Optimised(Add("Add", {early, early})), (Strings{"Conv", "Add"}));
  EXPECT_EQ(Optimised(Add("Add", {Add("Relu", {Conv(x)}), x})), (Strings{kConvWithTail, "Add"}));
  // Another batch size might be 1, and broadcast.
  for (const Dims& dims : {Dims{writer_.Symbol("other"), 4, 4, 4}, Dims{Batch(), 4, 1, 1}}) {
    EXPECT_EQ(Optimised(Add("Add", {Conv(x), Input(dims)})), (Strings{"Conv", "Add"}));
  }
}

TEST_F(Passes, MergesConsecutiveReshapes) {
  const ValueId x = Image();
  EXPECT_EQ(Optimised(Reshape(Reshape(x, {0, 2, 32}), {0, 0, 8, -1})), Strings{"Reshape"});
  EXPECT_EQ(NodeName(optimised_.nodes[0]), "Reshape0+Reshape1");
  EXPECT_EQ(LastTarget(), (Ints{0, 2, 8, 4}));
  EXPECT_EQ(Optimised(Add("Unsqueeze", {Add("Flatten", {x}), List({0})})), Strings{"Reshape"});
  EXPECT_EQ(LastTarget(), (Ints{1, -1, 64}));
  EXPECT_EQ(Optimised(Reshape(Add("Flatten", {x}), {-1, 4, 4, 4})), Strings{});
  const ValueId flat = Add("Flatten", {x});
  EXPECT_EQ(Optimised({flat, Reshape(flat, {-1, 8})}), (Strings{"Flatten", "Reshape"}));
}

TEST_F(Passes, MergesReshapesOfEmptyTensors) {
  const ValueId turned = Add("Unsqueeze", {Input({3, 0}), List({0})});
  EXPECT_EQ(Optimised(Add("Reshape", {turned, List({0, 5})}, {{"allowzero", int64_t{1}}})),
            Strings{"Reshape"});
}

TEST_F(Passes, MakesAComputedTargetConstant) {
  const ValueId x = Image();
  EXPECT_EQ(Optimised(Add("Reshape", {x, LeadingExtentAnd(x, {-1})})), Strings{"Reshape"});
  EXPECT_EQ(LastTarget(), (Ints{0, 64}));
  // Nothing says that the other input has the same batch size.
  const ValueId other = Input({writer_.Symbol("other")});
  EXPECT_EQ(Optimised(Add("Reshape", {x, LeadingExtentAnd(other, {64})})),
            (Strings{"Shape", "Gather", "Concat", "Reshape"}));
}

TEST_F(Passes, CanBeSwitchedOffByName) {
  const ValueId y = Add("Relu", {Norm(Conv(Image()))});
  EXPECT_EQ(Optimised({y}, {"fuse_activation"}), (Strings{"Conv", "Relu"}));
  EXPECT_EQ(Optimised({y}, PassNames()), OpTypesOf(graph_));
  EXPECT_THAT(Optimise(graph_, reference::ReferenceEvaluator(), Strings{"fuse"}).ToString(),
              testing::HasSubstr("unknown pass 'fuse'; the passes are " + PassNames().front()));
}

}  // namespace
}  // namespace sennit

// Shape rules on symbolic inputs, and what they refuse.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "graph/core/graph_writer.h"
#include "graph/ops/activation.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"

namespace sennit {
namespace {

class ShapeRules : public testing::Test {
 protected:
  struct Case {
    std::string_view op;
    std::vector<ValueId> inputs;
    Attributes attributes;
    // The dimensions of the last output, or part of the error.
    std::string expected;
    size_t outputs = 1;
  };

  ValueId In(Dims dims, DataType type = DataType::kFloat32) {
    return writer_.Input("x", type, std::move(dims));
  }
  ValueId List(const Ints& elements) { return writer_.Constant(Tensor::Vector(elements)); }
  ValueId Number(int64_t number) { return writer_.Constant(Tensor::Scalar(number)); }

  std::string DimsOf(ValueId value) const {
    const std::optional<Dims>& dims = graph_.info(value).dims;
    return dims ? ToString(*dims, graph_.symbols) : "no rank";
  }

  void ExpectShapes(const std::vector<Case>& cases) {
    for (const Case& c : cases) {
      GraphWriter writer(graph_);
      const ValueId last = writer.AddMany(c.op, c.inputs, c.attributes, c.outputs).back();
      EXPECT_EQ(DimsOf(last), c.expected) << c.op << ": " << writer.status();
    }
  }

  void ExpectRefusals(const std::vector<Case>& cases) {
    for (const Case& c : cases) {
      GraphWriter writer(graph_);
      writer.AddMany(c.op, c.inputs, c.attributes, c.outputs);
      EXPECT_THAT(writer.status().ToString(), testing::HasSubstr(c.expected)) << c.op;
    }
  }

  static constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  static constexpr int64_t kOne = 1;
  Graph graph_;
  GraphWriter writer_{graph_};
  const Dim n_ = writer_.Symbol("n");
  const Dim t_ = writer_.Symbol("t");
};

TEST_F(ShapeRules, WindowsKeepSymbols) {
  const ValueId x = In({n_, 4, t_, 7});
  const ValueId w = In({6, 4, 3, 3});
  const Ints two = {2, 2};
  ExpectShapes({
      {"Conv", {x, w}, {}, "[n,6,?,5]"},
      {"Conv", {x, w}, {{"pads", Ints{1, 0, 1, 0}}}, "[n,6,t,5]"},
      {"Conv", {x, w}, {{"auto_pad", "SAME_LOWER"}, {"strides", Ints{1, 2}}}, "[n,6,t,4]"},
      {"Conv", {x, In({6, 2, 1, 3})}, {{"group", int64_t{2}}, {"dilations", two}}, "[n,6,t,3]"},
      {"ConvTranspose", {x, In({4, 3, 2, 3})}, {{"strides", two}}, "[n,3,2*t,15]"},
      {"ConvTranspose", {x, In({4, 3, 2, 3})}, {{"output_shape", Ints{5, 8}}}, "[n,3,5,8]"},
      {"MaxPool",
       {x},
       {{"kernel_shape", two}, {"strides", two}, {"ceil_mode", kOne}},
       "[n,4,?,4]",
       2},
      // The second window would start in the padding.
      {"AveragePool",
       {In({n_, 1, 2})},
       {{"kernel_shape", Ints{3}}, {"strides", Ints{3}}, {"pads", Ints{1, 1}}, {"ceil_mode", kOne}},
       "[n,1,1]"},
      {"GlobalAveragePool", {x}, {}, "[n,4,1,1]"},
  });
}

TEST_F(ShapeRules, ArithmeticKeepsSymbols) {
  const ValueId x = In({n_, t_, 8});
  ExpectShapes({
      {"Add", {x, In({t_, 1})}, {}, "[n,t,8]"},
      {"Add", {In({n_, n_}), In({t_, 3})}, {}, "[?,3]"},
      {"Sum", {In({}), In({n_, 1}), In({0})}, {}, "[n,0]"},
      {"MatMul", {x, In({8, 5})}, {}, "[n,t,5]"},
      {"MatMul", {x, In({8})}, {}, "[n,t]"},
      {"MatMul", {In({t_}), x}, {}, "[n,8]"},
      {ops::kFusedMatMul, {x, In({5, 8}), In({5})}, {{"transB", kOne}}, "[n,t,5]"},
      {"Gemm", {In({8, n_}), In({8, 5}), In({1})}, {{"transA", kOne}}, "[n,5]"},
      {"ReduceSum", {x, List({-1})}, {}, "[n,t,1]"},
      {"ReduceMax", {x}, {{"keepdims", int64_t{0}}}, "[]"},
      {"ReduceMax", {x}, {{"noop_with_empty_axes", kOne}}, "[n,t,8]"},
      {"ArgMax", {x}, {{"axis", kOne}}, "[n,1,8]"},
  });
}

TEST_F(ShapeRules, MovementKeepsSymbols) {
  const ValueId x = In({n_, t_, 8});
  ExpectShapes({
      {"Reshape", {x, List({-1, 4})}, {}, "[2*n*t,4]"},
      {"Reshape", {In({Dim(), 2, 3}), List({0, -1})}, {}, "[?,6]"},
      {"Reshape", {In({0, 3}), List({3, 0})}, {{"allowzero", kOne}}, "[3,0]"},
      {"Flatten", {x}, {}, "[n,8*t]"},
      {"Unsqueeze", {x, List({-1, 0})}, {}, "[1,n,t,8,1]"},
      {"Squeeze", {x, List({1})}, {}, "[n,8]"},
      {"Squeeze", {x}, {}, "no rank"},
      {"Transpose", {x}, {}, "[8,t,n]"},
      {"Concat", {x, x}, {{"axis", kOne}}, "[n,2*t,8]"},
      {"Split", {x}, {{"axis", int64_t{2}}, {"num_outputs", int64_t{3}}}, "[n,t,2]", 3},
      {"Slice", {x, List({0, 1, -3}), List({kHuge, kHuge, kHuge})}, {}, "[n,?,3]"},
      {"Slice",
       {x, List({kHuge}), List({-kHuge - 1}), List({2}), List({-kHuge - 1})},
       {},
       "[n,t,1]"},
      {"Gather", {In({100, 8}), In({n_, t_}, DataType::kInt64)}, {}, "[n,t,8]"},
      {"Pad", {x, List({0, 1, 2, 0, 0, -1})}, {}, "[n,?,9]"},
      {"Expand", {In({n_, 1}), List({2, 1, 5})}, {}, "[2,n,5]"},
  });
}

TEST_F(ShapeRules, SymbolsSurviveShapeArithmetic) {
  const ValueId x = In({n_, t_, 8});
  const ValueId shape = writer_.Add("Shape", {x});
  const ValueId batch =
      writer_.Add("Unsqueeze", {writer_.Add("Gather", {shape, Number(0)}), List({0})});
  const ValueId length = writer_.Add("Slice", {shape, List({1}), List({-1})});
  const ValueId narrow = writer_.Add("Cast", {length}, {{"to", int64_t{6}}});
  const ValueId scaled = writer_.Add("Mul", {writer_.Add("CastLike", {narrow, shape}), Number(4)});
  const ValueId halved = writer_.Add("Div", {scaled, Number(2)});
  const ValueId target = writer_.Add("Concat", {batch, halved, List({-1})}, {{"axis", int64_t{0}}});
  const ValueId size = writer_.Add("Reshape", {writer_.Add("Size", {x}), List({1})});
  ExpectShapes({
      {"Reshape", {x, target}, {}, "[n,2*t,4]"},
      {"ConstantOfShape",
       {writer_.Add("Sub", {size, writer_.Add("Mul", {batch, length})})},
       {},
       "[7*n*t]"},
      {"Range", {Number(0), writer_.Add("Squeeze", {length}), Number(1)}, {}, "[t]"},
  });
}

TEST_F(ShapeRules, RefuseBadWindows) {
  const ValueId x = In({n_, 4, 5, 5});
  const ValueId w = In({6, 4, 3, 3});
  ExpectRefusals({
      {"Conv", {x, In({6, 3, 3, 3})}, {}, "expected 3 input channels"},
      {"Conv", {x, In({6, 4, 3})}, {}, "weights of rank 4, got shape [6,4,3]"},
      {"Conv", {x, In({6, 4, 0, 3})}, {}, "kernel extents"},
      {"Conv", {x, w, In({4})}, {}, "bias of shape [6], got [4]"},
      {"Conv", {x, w}, {{"strides", Ints{0, 1}}}, "'strides' in [1, "},
      {"Conv", {x, w}, {{"pads", Ints{0, 0, kHuge, 0}}}, "'pads' in [0, "},
      {"Conv", {x, w}, {{"pads", Ints{1, 1}}}, "4 entries in 'pads', got 2"},
      {"Conv", {x, w}, {{"group", int64_t{0}}}, "'group' in [1, "},
      {"Conv", {x, w}, {{"group", int64_t{4}}}, "divides into 4 groups"},
      {"Conv", {x, w}, {{"dilations", Ints{3, 1}}}, "window's 7 once padded, got 5"},
      {"Conv", {x, w}, {{"activation", "Tanh"}}, "'activation' is not supported"},
      {ops::kFusedConv, {x, w, kNoValue, In({1, 6, 1, 1})}, {}, "residual of shape"},
      {"ConvTranspose", {x, In({4, 1, 1, 1})}, {{"pads", Ints{9, 0, 0, 0}}}, "extent of -4"},
      {"MaxPool", {x}, {}, "'kernel_shape' is missing"},
      {"GlobalMaxPool", {In({2, 2})}, {}, "rank 3 or more"},
  });
}

TEST_F(ShapeRules, RefuseBadOperands) {
  const ValueId x = In({2, 3});
  ExpectRefusals({
      {"Add", {x, In({2})}, {}, "broadcast, got [2,3] and [2]"},
      {"PRelu", {x, In({4, 2, 3})}, {}, "slope to broadcast to [2,3]"},
      {"Clip", {x, x}, {}, "min to be a scalar"},
      {"Cast", {x}, {{"to", int64_t{0}}}, "attribute 'to'"},
      {"MatMul", {x, x}, {}, "3 in A [2,3] and 2 in B [2,3]"},
      {"Softmax", {x}, {{"axis", int64_t{2}}}, "axis in [-2, 2)"},
      {"ArgMin", {In({0})}, {}, "elements along axis 0"},
      {"ReduceSum", {x, List({1, -1})}, {}, "axis 1 twice"},
      {"Reshape", {x, List({4, -1})}, {}, "elements of [2,3], got [4,-1]"},
      {"Reshape", {x, List({-1, -1})}, {}, "got [-1,-1]"},
      {"Reshape", {x, List({6, 1, 0})}, {}, "got [6,1,0]"},
      {"Reshape", {x, List({kMaxElements, kMaxElements, -1})}, {}, "elements of [2,3]"},
      {"Squeeze", {x, List({0})}, {}, "extent 1"},
      {"Transpose", {x}, {{"perm", Ints{0, 0}}}, "axis 0 twice"},
      {"Concat", {x, In({3, 3})}, {{"axis", kOne}}, "shape [2,?], got [3,3]"},
      {"Split", {x, List({1, 2})}, {}, "add up to 2, got [1,2]", 2},
      {"Slice", {x, List({0}), List({1}), kNoValue, List({0})}, {}, "step other than 0"},
      {"Gather", {List({5, 6}), Number(2)}, {}, "index in [-2, 2), got 2"},
      {"Pad", {x, List({0, kHuge, 0, kHuge})}, {}, "at most"},
      {"Pad", {In({0}), List({1, 1})}, {{"mode", "edge"}}, "extent of 0"},
      {"ConstantOfShape", {List({-1})}, {}, "got [-1]"},
      {"Range", {Number(0), Number(1), Number(0)}, {}, "delta other than 0"},
      {"Range", {Number(-kHuge), Number(kHuge), Number(1)}, {}, "elements at most"},
  });
}

TEST_F(ShapeRules, OnlyConstantClipsAreActivations) {
  const ValueId x = In({n_});
  const auto activation = [&](std::string_view op, std::vector<ValueId> inputs) {
    writer_.Add(op, std::move(inputs));
    return ops::AsActivation(graph_, graph_.nodes.back());
  };
  const ValueId zero = writer_.Constant(Tensor::Scalar(0.0F));
  const ops::Activation relu{ops::Activation::Kind::kClip, 0,
                             std::numeric_limits<float>::infinity()};
  EXPECT_EQ(activation("Relu", {x}), relu);
  EXPECT_EQ(activation("Clip", {x, zero}), relu);
  EXPECT_FALSE(activation("Clip", {x, zero, In({})}));
  EXPECT_FALSE(activation("Relu", {In({n_}, DataType::kInt32)}));
  EXPECT_FALSE(activation("Exp", {x}));
}

}  // namespace
}  // namespace sennit

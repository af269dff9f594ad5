#include "compute/opencl/half_storage.h"

#include "absl/strings/str_join.h"
#include "graph/ops/attention.h"
#include "graph/ops/matmul.h"
#include "tests/compute/opencl/harness.h"

namespace sennit::opencl {
namespace {

class HalfStorage : public testing::Test, protected RandomGraph {
 protected:
  HalfStorage() : RandomGraph(1) {}

  ValueId Project(ValueId x, float scale = 1) {
    return writer.Add("MatMul", {x, Constant({8, 8}, scale)});
  }
  ValueId Number(float value) { return writer.Constant(Tensor::Scalar(value)); }

  // The operators after the pass, with a star on each that gives FP16.
  std::string Narrowed(ValueId output) {
    writer.Output("y", output);
    EXPECT_EQ(writer.status(), absl::OkStatus());
    const DataType type = graph.info(output).type;
    EXPECT_EQ(NarrowToHalfStorage(graph), absl::OkStatus());
    EXPECT_EQ(graph.info(graph.outputs[0].value).type, type);
    return absl::StrJoin(graph.nodes, " ", [&](std::string* text, const Node& node) {
      text->append(node.op_type());
      if (graph.info(node.outputs[0]).type == DataType::kFloat16) text->append("*");
    });
  }
};

TEST_F(HalfStorage, CoversProductsAndWhatLiesBetweenThem) {
  const ValueId x = writer.Add("Sub", {Input(Shape{4, 8}), Number(0.5)});
  const ValueId hidden = writer.Add("Add", {writer.Add("Relu", {Project(x)}), Project(x)});
  const ValueId logits = writer.Add("Transpose", {Project(hidden)});
  EXPECT_EQ(Narrowed(writer.Add("Softmax", {logits})),
            "Sub Cast* MatMul* Relu* MatMul* Add* MatMul* Transpose* Cast Softmax");
}

TEST_F(HalfStorage, LeavesSquaresAndExponentials) {
  const ValueId x = Project(Input(Shape{4, 8}));
  const ValueId square = Project(writer.Add("Mul", {x, x}));
  EXPECT_EQ(Narrowed(Project(writer.Add("Exp", {square}))),
            "Cast* MatMul* Cast Mul Cast* MatMul* Cast Exp Cast* MatMul* Cast");
}

TEST_F(HalfStorage, LeavesConstantsOutOfRange) {
  const ValueId x = Project(Project(Input(Shape{4, 8}), 1e6));
  EXPECT_EQ(Narrowed(Project(writer.Add("Add", {x, Number(1e-12)}))),
            "MatMul Cast* MatMul* Cast Add Cast* MatMul* Cast");
}

TEST_F(HalfStorage, LeavesAComputedMaskUpToItsSoftmax) {
  const ValueId mask = writer.Add("Mul", {Input(Shape{8}), Number(-1e30)});
  const ValueId scores = writer.Add("Add", {Project(Input(Shape{4, 8})), mask});
  EXPECT_EQ(Narrowed(Project(writer.Add("Softmax", {scores}))),
            "Mul Cast* MatMul* Cast Add Softmax Cast* MatMul* Cast");
}

TEST_F(HalfStorage, LeavesAMaskThatWasFusedAsAResidual) {
  const ValueId x = Input(Shape{8, 8});
  EXPECT_EQ(Narrowed(writer.Add(ops::kFusedMatMul, {x, x, kNoValue, Input(Shape{8, 8})})),
            ops::kFusedMatMul);
}

TEST_F(HalfStorage, GivesAttentionItsMaskAsItIs) {
  const ValueId x = Input(Shape{1, 2, 4, 8});
  EXPECT_EQ(Narrowed(writer.Add(ops::kFusedAttention, {x, x, x, Input(Shape{4, 4})})),
            "Cast* ai.sennit.FusedAttention* Cast");
}

TEST_F(HalfStorage, LeavesWhatDecidesAShape) {
  const ValueId scales = writer.Add("MatMul", {Input(Shape{2}), Constant({2, 2})});
  const ValueId x = writer.Add("Resize", {Project(Input(Shape{4, 8})), kNoValue, scales});
  EXPECT_EQ(Narrowed(Project(x)), "MatMul Cast* MatMul* Resize* MatMul* Cast");
}

TEST_F(HalfStorage, KeepsTheModelsOwnCasts) {
  const auto cast = [&](ValueId x, DataType type) {
    return writer.Add("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
  };
  const ValueId whole = cast(Project(Input(Shape{4, 8})), DataType::kInt32);
  EXPECT_EQ(Narrowed(Project(cast(whole, DataType::kFloat32))),
            "Cast* MatMul* Cast Cast Cast Cast* MatMul* Cast");
}

}  // namespace
}  // namespace sennit::opencl

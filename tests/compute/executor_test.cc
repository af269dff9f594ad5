#include <gmock/gmock.h>

#include <thread>

#include "compute/executor/executable.h"
#include "compute/executor/plan_cache.h"
#include "graph/core/graph_writer.h"

namespace sennit {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

class ExecutorTest : public testing::Test {
 protected:
  ValueId FloatInput(Dims dims) { return writer_.Input("x", DataType::kFloat32, std::move(dims)); }
  ValueId Integers(const Ints& values) { return writer_.Constant(Tensor::Vector(values)); }

  std::unique_ptr<Executable> Load(const std::vector<ValueId>& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) writer_.Output(std::to_string(i), outputs[i]);
    EXPECT_EQ(writer_.status(), absl::OkStatus());
    return Executable::Create(graph_, backend_).value();
  }

  // Records in `executed_` which nodes ran kernels.
  std::vector<Tensor> Run(const Executable& executable, const std::vector<Tensor>& inputs) {
    executed_.clear();
    const auto record = [&](const StepReport& step) {
      executed_.emplace_back(step.node.op_type());
    };
    return executable.Run(inputs, {.observer = record}).value();
  }

  static Tensor Filled(const Shape& shape, float value) {
    return Tensor::Of(shape, std::vector<float>(ElementCount(shape), value));
  }

  Graph graph_;
  GraphWriter writer_{graph_};
  std::shared_ptr<Backend> backend_ = CreateBackend("reference").value();
  std::vector<std::string> executed_;
};

TEST_F(ExecutorTest, FoldsShapeArithmeticIntoEachPlan) {
  const ValueId x = FloatInput({writer_.Symbol("batch"), 2, 3});
  const ValueId batch = writer_.Add("Gather", {writer_.Add("Shape", {x}), Integers({0})});
  // Abs carries no values, so it has to be evaluated.
  const ValueId rows = writer_.Add("Abs", {writer_.Add("Max", {batch, Integers({2})})});
  const ValueId shape = writer_.Add("Concat", {rows, Integers({-1})}, {{"axis", int64_t{0}}});
  const auto model = Load({writer_.Add("Neg", {writer_.Add("Reshape", {x, shape})})});

  EXPECT_EQ(Run(*model, {Filled({1, 2, 3}, 1)})[0], Filled({2, 3}, -1));
  EXPECT_EQ(Run(*model, {Filled({4, 2, 3}, 2)})[0], Filled({4, 6}, -2));
  EXPECT_EQ(Run(*model, {Filled({4, 2, 3}, 3)})[0], Filled({4, 6}, -3));
  EXPECT_THAT(executed_, ElementsAre("Neg"));
  EXPECT_EQ(model->memory_use().cached_plans, 2);
}

TEST_F(ExecutorTest, AShapeThatDependsOnDataStartsASegment) {
  const ValueId x = FloatInput({4});
  const ValueId largest = writer_.Add("ArgMax", {x});
  const auto model =
      Load({writer_.Add("Slice", {writer_.Add("Neg", {x}), Integers({0}), largest})});

  EXPECT_EQ(Run(*model, {Tensor::Vector<float>({1, 2, 9, 4})})[0], Tensor::Vector<float>({-1, -2}));
  EXPECT_EQ(Run(*model, {Tensor::Vector<float>({1, 9, 3, 4})})[0], Tensor::Vector<float>({-1}));
  EXPECT_EQ(Run(*model, {Tensor::Vector<float>({9, 2, 3, 4})})[0], Tensor::Vector<float>({}));
}

TEST_F(ExecutorTest, EveryKindOfOutputLandsInTheCallersMemory) {
  const ValueId x = FloatInput({2});
  const ValueId negated = writer_.Add("Neg", {x});
  const ValueId column = Integers({2, 1});
  const auto model = Load({x, column, negated, negated, writer_.Add("Reshape", {negated, column}),
                           writer_.Add("Reshape", {x, column}), writer_.Add("Shape", {x})});
  std::vector<const std::byte*> allocated;
  const auto allocate = [&](DataType type, const Shape& shape) {
    auto tensor = Tensor::Allocate(type, shape);
    allocated.push_back(tensor->bytes().data());
    return tensor;
  };
  const std::vector inputs = {Filled({2}, 1)};
  const std::vector<Tensor> outputs = model->Run(inputs, {.allocate_output = allocate}).value();

  EXPECT_THAT(outputs, ElementsAre(inputs[0], Tensor::Vector<int64_t>({2, 1}), Filled({2}, -1),
                                   Filled({2}, -1), Filled({2, 1}, -1), Filled({2, 1}, 1),
                                   Tensor::Vector<int64_t>({2})));
  for (const Tensor& output : outputs) {
    EXPECT_THAT(allocated, testing::Contains(output.bytes().data()));
  }
}

TEST_F(ExecutorTest, AChainReusesItsMemory) {
  ValueId value = FloatInput({256});
  for (int i = 0; i < 10; ++i) value = writer_.Add("Neg", {value});
  const auto model = Load({value});
  const std::vector<TensorInfo> inputs = {{DataType::kFloat32, ToDims(Shape{256})}};
  ASSERT_EQ(model->WarmUp(inputs), absl::OkStatus());
  EXPECT_EQ(model->memory_use().arena_bytes, 2 * 256 * sizeof(float));
}

TEST_F(ExecutorTest, SplitAndConcatAreViewsWhereThePiecesAreContiguous) {
  const Attributes along_rows = {{"axis", int64_t{1}}};
  const ValueId x = FloatInput({writer_.Symbol("batch"), 3});
  const auto pieces = writer_.AddMany("Split", {x, Integers({1, 2})}, along_rows, 2);
  const ValueId negated = writer_.Add("Neg", {pieces[1]});
  const ValueId joined =
      writer_.Add("Concat", {negated, writer_.Add("Abs", {pieces[0]})}, along_rows);
  const auto model = Load({joined, negated});

  EXPECT_THAT(
      Run(*model, {Tensor::Of<float>({1, 3}, {-1, 2, 3})}),
      ElementsAre(Tensor::Of<float>({1, 3}, {-2, -3, 1}), Tensor::Of<float>({1, 2}, {-2, -3})));
  EXPECT_THAT(executed_, ElementsAre("Neg", "Abs"));
  EXPECT_EQ(Run(*model, {Tensor::Of<float>({2, 3}, {-1, 2, 3, -4, 5, 6})})[0],
            Tensor::Of<float>({2, 3}, {-2, -3, 1, -5, -6, 4}));
  EXPECT_THAT(executed_, ElementsAre("Split", "Neg", "Abs", "Concat"));
}

TEST_F(ExecutorTest, NothingIsWrittenInPlaceOverAViewThatIsStillRead) {
  backend_ = CreateBackend("cpu").value();
  const Attributes first_axis = {{"axis", int64_t{0}}};
  const ValueId x = FloatInput({2});
  const ValueId part = writer_.Add("Neg", {x});
  const ValueId whole = writer_.Add("Concat", {part, writer_.Add("Abs", {x})}, first_axis);
  const ValueId rectified = writer_.Add("Relu", {whole});
  const auto halves = writer_.AddMany("Split", {rectified, Integers({2, 2})}, first_axis, 2);
  const auto model = Load({writer_.Add("Add", {halves[1], part}), writer_.Add("Neg", {rectified})});

  const std::vector<Tensor> outputs = Run(*model, {Tensor::Vector<float>({1, -2})});
  EXPECT_THAT(ToVector<float>(outputs[0]), ElementsAre(0, 4));
  EXPECT_THAT(ToVector<float>(outputs[1]), ElementsAre(0, -2, -1, -2));
}

TEST_F(ExecutorTest, ThePlanCacheAndTheArenasAreBounded) {
  const auto model = Load({writer_.Add("Abs", {writer_.Add("Neg", {FloatInput({Dim()})})})});
  for (int64_t length = 0; length <= 256; ++length) {
    ASSERT_EQ(Run(*model, {Filled({length}, 1)})[0], Filled({length}, 1));
  }
  EXPECT_EQ(model->memory_use().cached_plans, PlanCache::kCapacity);
  EXPECT_EQ(backend_->pooled_bytes(), 256 * sizeof(float));
}

TEST_F(ExecutorTest, ConcurrentRunsKeepToTheirOwnMemory) {
  const ValueId x = FloatInput({Dim()});
  const auto model = Load({writer_.Add("Sub", {x, writer_.Add("Neg", {x})})});
  std::vector<int> wrong(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int id = 0; id < 4; ++id) {
      threads.emplace_back([&, id] {
        const auto value = static_cast<float>(id);
        for (int64_t length = 1; length < 200; ++length) {
          const auto outputs = model->Run(std::vector{Filled({length}, value)});
          if (outputs.value()[0] != Filled({length}, 2 * value)) ++wrong[id];
        }
      });
    }
  }
  EXPECT_THAT(wrong, Each(0));
}

TEST_F(ExecutorTest, AShapeErrorAtRunTimeNamesTheNode) {
  const ValueId x = FloatInput({Dim()});
  writer_.set_origin({.names = {"to_pairs"}});
  const auto model = Load({writer_.Add("Reshape", {x, Integers({-1, 2})})});
  EXPECT_THAT(model->Run(std::vector{Filled({3}, 1)}).status().ToString(),
              AllOf(HasSubstr("node 'to_pairs' (Reshape)"), HasSubstr("[3]")));
  EXPECT_TRUE(model->Run(std::vector{Filled({4}, 1)}).ok());
}

}  // namespace
}  // namespace sennit

#include "compute/executor/verify.h"

#include <gmock/gmock.h>

#include "compute/cpu/cpu_backend.h"
#include "graph/core/graph_writer.h"
#include "graph/passes/optimise.h"
#include "graph/passes/rewriter.h"
#include "tests/support/graph_checks.h"

namespace sennit {
namespace {

// The cpu backend, layouts and all, except that it runs Tanh as Sin.
class WrongTanhBackend final : public HostBackend {
 public:
  std::string_view name() const override { return "wrong"; }
  absl::Status Supports(const Graph& graph, const Node& node) const override {
    return cpu_->Supports(graph, node);
  }
  absl::Status Lower(Graph& graph, const ExecutionOptions& options) const override {
    const auto spoil = [](Rewriter& rewriter, const Node& node) {
      if (node.op_type() == "Tanh") rewriter.Replace(rewriter.Add("Sin", node.inputs));
    };
    SENNIT_RETURN_IF_ERROR(Rewrite(graph, spoil).status());
    return cpu_->Lower(graph, options);
  }
  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(
      const KernelRequest& request) const override {
    return cpu_->CreateKernel(request);
  }

 private:
  std::shared_ptr<HostBackend> cpu_ = cpu::CpuBackend::Create().value();
};

class VerifyTest : public testing::Test {
 protected:
  VerifyTest() {
    GraphWriter writer(plain_);
    ValueId value = writer.Input("x", DataType::kFloat32, Dims{1, 3, 5, 5});
    for (const std::string op_type : {"Conv", "Relu", "Neg", "Tanh", "Conv", "Exp"}) {
      const std::string name = op_type + std::to_string(plain_.nodes.size());
      std::vector<ValueId> inputs = {value};
      if (op_type == "Conv") inputs.push_back(writer.Constant(SeededTensor({3, 3, 2, 2}, value)));
      writer.set_origin({{name}});
      value = writer.Add(op_type, inputs);
      writer.Rename(value, name + "_out");
    }
    writer.Output("y", value);
    optimised_ = plain_;
    EXPECT_EQ(Optimise(optimised_, reference::ReferenceEvaluator()), absl::OkStatus());
  }

  std::string Verdict(const std::shared_ptr<Backend>& backend) const {
    const std::vector<Tensor> outputs = RunOnBackend(optimised_, inputs_, backend).value();
    return std::string(Verify(plain_, optimised_, backend, inputs_, outputs).message());
  }

  Graph plain_;
  Graph optimised_;
  std::vector<Tensor> inputs_ = {SeededTensor({1, 3, 5, 5}, 1)};
  std::shared_ptr<Backend> cpu_ = CreateBackend("cpu").value();
};

TEST_F(VerifyTest, AcceptsACorrectRun) { EXPECT_EQ(Verdict(cpu_), ""); }

TEST_F(VerifyTest, NamesAWrongKernelBetweenChannelsLastNodes) {
  EXPECT_THAT(Verdict(std::make_shared<WrongTanhBackend>()),
              testing::MatchesRegex("node 'Tanh3' .Tanh. is the first that differs: 'Tanh3_out' is "
                                    "-0[.0-9]+ at .0,.,.,.., but -0[.0-9]+ in the plain run.*"));
}

TEST_F(VerifyTest, NamesAWrongFusion) {
  optimised_.values[optimised_.nodes[0].inputs[1]].info.constant = SeededTensor({3, 3, 2, 2}, 99);
  EXPECT_THAT(Verdict(cpu_), testing::StartsWith("node 'Conv0+Relu1'"));
}

TEST_F(VerifyTest, NamesTheOutputIfNoNodeDiffersAlone) {
  const Tensor wrong = Tensor::Of({1, 3, 3, 3}, Floats(27, NAN));
  EXPECT_THAT(std::string(Verify(plain_, optimised_, cpu_, inputs_, {&wrong, 1}).message()),
              testing::StartsWith("output 'y' is nan at [0,0,0,0]"));
}

}  // namespace
}  // namespace sennit

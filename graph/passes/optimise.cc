#include "graph/passes/optimise.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_join.h"
#include "graph/passes/rules.h"

namespace sennit {
namespace {

struct Pass {
  std::string_view name;
  void (*rule)(Rewriter& rewriter, const Node& node, const Evaluator& evaluator);
};

template <auto kRule>
void WithoutEvaluator(Rewriter& rewriter, const Node& node, const Evaluator& /*evaluator*/) {
  kRule(rewriter, node);
}

// A fused tail is a bias, a residual and an activation in that order, and so are its passes.
constexpr auto kPasses = std::to_array<Pass>({
    {"sink_dequantise", WithoutEvaluator<passes::SinkDequantise>},
    {"cancel_quantise", WithoutEvaluator<passes::CancelQuantise>},
    {"quantise_product", WithoutEvaluator<passes::QuantiseProduct>},
    {"quantise_add", WithoutEvaluator<passes::QuantiseAdd>},
    {"fuse_integer_tail", WithoutEvaluator<passes::FuseIntegerTail>},
    {"fold_constants", passes::FoldConstants},
    {"inline_constant_if", WithoutEvaluator<passes::InlineConstantIf>},
    {"expand_canny", WithoutEvaluator<passes::ExpandCanny>},
    {"expand_features", WithoutEvaluator<passes::ExpandFeatures>},
    {"convert_einsum", WithoutEvaluator<passes::ConvertEinsum>},
    {"fix_reshape_target", WithoutEvaluator<passes::FixReshapeTarget>},
    {"merge_reshapes", WithoutEvaluator<passes::MergeReshapes>},
    {"remove_no_ops", WithoutEvaluator<passes::RemoveNoOps>},
    {"merge_duplicates", WithoutEvaluator<passes::MergeDuplicates>},
    {"merge_transposes", WithoutEvaluator<passes::MergeTransposes>},
    // Before the passes below take their parts.
    {"recognise_layer_norm", WithoutEvaluator<passes::RecogniseLayerNorm>},
    {"recognise_activation", WithoutEvaluator<passes::RecogniseActivation>},
    {"recognise_attention", WithoutEvaluator<passes::RecogniseAttention>},
    {"pack_attention_heads", WithoutEvaluator<passes::PackAttentionHeads>},
    {"sink_transposes", WithoutEvaluator<passes::SinkTransposes>},
    {"fuse_pad", WithoutEvaluator<passes::FusePad>},
    {"fold_batch_norm", WithoutEvaluator<passes::FoldBatchNorm>},
    {"fold_channel_arithmetic", WithoutEvaluator<passes::FoldChannelArithmetic>},
    {"convert_gemm", WithoutEvaluator<passes::ConvertGemm>},
    {"fuse_matmul_bias", WithoutEvaluator<passes::FuseMatMulBias>},
    {"unflatten_matmul", WithoutEvaluator<passes::UnflattenMatMul>},
    {"merge_gated_activation", WithoutEvaluator<passes::MergeGatedActivation>},
    {"fuse_residual", WithoutEvaluator<passes::FuseResidual>},
    {"fuse_activation", WithoutEvaluator<passes::FuseActivation>},
    // Last, since they hide a Transpose from the patterns above.
    {"fuse_matmul_transpose", WithoutEvaluator<passes::FuseMatMulTranspose>},
    {"transpose_as_reshape", WithoutEvaluator<passes::TransposeAsReshape>},
});

// Every rule simplifies, so a graph settles in a few rounds. This only bounds a contrived one.
constexpr int kMaxRounds = 32;

// A node that cannot be folded is offered again in every round, and would fail again.
class FailureCache final : public Evaluator {
 public:
  explicit FailureCache(const Evaluator& evaluator) : evaluator_(evaluator) {}

  absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node,
                                               std::span<const Tensor> inputs) const override {
    const auto known = failures_.find(node.outputs[0]);
    if (known != failures_.end()) return known->second;
    absl::StatusOr<std::vector<Tensor>> outputs = evaluator_.Evaluate(node, inputs);
    if (!outputs.ok()) failures_.emplace(node.outputs[0], outputs.status());
    return outputs;
  }

 private:
  const Evaluator& evaluator_;
  // By a node's first output, so it serves one graph.
  mutable std::map<ValueId, absl::Status> failures_;
};

absl::Status RunPasses(Graph& graph, std::span<const Pass> passes, const Evaluator& evaluator);

absl::Status OptimiseSubgraphs(Node& node, std::span<const Pass> passes,
                               const Evaluator& evaluator) {
  bool has_subgraph = false;
  for (auto& [name, attribute] : node.attributes) {
    auto* subgraph = std::get_if<Subgraph>(&attribute);
    if (subgraph == nullptr) continue;
    auto copy = std::make_shared<Graph>(**subgraph);
    const absl::Status status = RunPasses(*copy, passes, evaluator);
    // Folding may prove a subgraph impossible for its shapes, which matters only if it runs.
    if (absl::IsInvalidArgument(status)) continue;
    SENNIT_RETURN_IF_ERROR(WithContext(status, name));
    *subgraph = std::move(copy);
    has_subgraph = true;
  }
  if (!has_subgraph) return absl::OkStatus();
  AttributeReader reader(node.attributes);
  node.op = node.schema->create(reader);
  return reader.Finish();
}

absl::Status RunPasses(Graph& graph, std::span<const Pass> passes, const Evaluator& evaluator) {
  for (Node& node : graph.nodes) {
    const absl::Status status = OptimiseSubgraphs(node, passes, evaluator);
    if (!status.ok()) return WithContext(status, Describe(node));
  }
  const FailureCache cached(evaluator);
  // Stops once every pass in a row has found nothing.
  size_t idle = 0;
  for (size_t turn = 0; idle < passes.size() && turn < kMaxRounds * passes.size(); ++turn) {
    const Pass& pass = passes[turn % passes.size()];
    const auto rule = [&](Rewriter& rewriter, const Node& node) {
      pass.rule(rewriter, node, cached);
    };
    SENNIT_ASSIGN_OR_RETURN(const bool changed, Rewrite(graph, rule));
    idle = changed ? 0 : idle + 1;
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> PassNames() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

absl::Status Optimise(Graph& graph, const Evaluator& evaluator,
                      std::span<const std::string> disabled) {
  const std::vector<std::string> names = PassNames();
  std::vector<Pass> passes(kPasses.begin(), kPasses.end());
  for (const std::string& name : disabled) {
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      return Invalid("unknown pass '%s'; the passes are %s", name, absl::StrJoin(names, ", "));
    }
    std::erase_if(passes, [&](const Pass& pass) { return pass.name == name; });
  }
  return RunPasses(graph, passes, evaluator);
}

}  // namespace sennit

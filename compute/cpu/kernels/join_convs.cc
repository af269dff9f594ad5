#include "compute/cpu/kernels/join_convs.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "compute/cpu/kernels/conv.h"
#include "compute/lowering/channels_last.h"
#include "graph/ops/axes.h"
#include "graph/ops/convolution.h"
#include "graph/ops/movement.h"
#include "graph/passes/rewriter.h"

namespace sennit::cpu {
namespace {

constexpr size_t kInputsPerConv = ops::Conv::kBias + 1;

// One convolution's share of the joined node's inputs. The last bias may be missing.
template <typename T>
std::span<T> InputsOfConv(std::span<T> inputs, size_t conv) {
  inputs = inputs.subspan(conv * kInputsPerConv);
  return inputs.first(std::min(inputs.size(), kInputsPerConv));
}

std::vector<const TensorInfo*> InfosOf(const ShapeContext& context) {
  std::vector<const TensorInfo*> infos(context.input_count());
  for (size_t i = 0; i < infos.size(); ++i) infos[i] = context.has(i) ? &context.info(i) : nullptr;
  return infos;
}

struct JoinedConvs final : Operator {
  absl::StatusOr<std::vector<TensorInfo>> InferParts(
      std::span<const TensorInfo* const> inputs) const {
    std::vector<TensorInfo> parts(convs.size(), {.type = DataType::kFloat32});
    for (size_t i = 0; i < convs.size(); ++i) {
      ShapeContext context(InputsOfConv(inputs, i), {&parts[i], 1});
      SENNIT_RETURN_IF_ERROR(convs[i]->InferShapes(context));
    }
    return parts;
  }

  absl::Status InferShapes(ShapeContext& context) const override {
    SENNIT_ASSIGN_OR_RETURN(const std::vector<TensorInfo> parts, InferParts(InfosOf(context)));
    std::vector<const TensorInfo*> inputs(parts.size());
    for (size_t i = 0; i < parts.size(); ++i) inputs[i] = &parts[i];
    TensorInfo whole{.type = DataType::kFloat32};
    ShapeContext joined(inputs, {&whole, 1});
    SENNIT_RETURN_IF_ERROR(concat->InferShapes(joined));
    if (whole.dims) context.SetDims(0, *whole.dims);
    return absl::OkStatus();
  }

  double Flops(const ShapeContext& context) const override {
    const std::vector<const TensorInfo*> inputs = InfosOf(context);
    std::vector<TensorInfo> parts = InferParts(inputs).value();
    double flops = 0;
    for (size_t i = 0; i < convs.size(); ++i) {
      flops += convs[i]->Flops({InputsOfConv(std::span(inputs), i), {&parts[i], 1}});
    }
    return flops;
  }

  std::vector<std::shared_ptr<const Operator>> convs;
  std::shared_ptr<const Operator> concat;
};

void JoinConcatenatedConvs(Rewriter& rewriter, const Node& node) {
  static const OperatorSchema kSchema{.name = kJoinedConvs,
                                      .types = {DataType::kFloat32},
                                      .inputs = {kData, Variadic(Optional(kData))}};
  const auto* concat = node.as<ops::Concat>();
  if (concat == nullptr) return;
  auto op = std::make_shared<JoinedConvs>();
  op->concat = node.op;
  Node joined{.schema = &kSchema, .op = op};
  for (const ValueId part : node.inputs) {
    const Node* conv = rewriter.FusableProducer(part, kChannelsLastConv);
    const std::optional<Dims>& dims = rewriter.info(part).dims;
    if (conv == nullptr || ChannelsLast::Unwrap<ops::Conv>(*conv).group != 1 ||
        conv->inputs.size() > kInputsPerConv || !dims ||
        ops::AxisIndex(concat->axis, dims->size()) + 1 != dims->size()) {
      return;
    }
    op->convs.push_back(conv->op);
    for (size_t i = 0; i < kInputsPerConv; ++i) joined.inputs.push_back(conv->input(i));
  }
  rewriter.Replace(rewriter.AddNode(std::move(joined)));
}

class JoinedConvsKernel final : public Kernel {
 public:
  // Adds the convolution at `index`, whose channels follow those added so far.
  absl::Status Add(const KernelRequest& joined, const Microkernels& isa, size_t index,
                   const TensorInfo& output) {
    const std::span<const ValueId> inputs = InputsOfConv(std::span(joined.node.inputs), index);
    Part& part =
        parts_.emplace_back(Part{.node = {.schema = &ChannelsLastConvSchema(),
                                          .op = joined.node.as<JoinedConvs>()->convs[index],
                                          .inputs = {inputs.begin(), inputs.end()}},
                                 .index = index,
                                 .first_channel = channels_});
    const KernelRequest request{joined.graph, part.node,      InputsOfConv(joined.inputs, index),
                                {&output, 1}, joined.weights, joined.options};
    SENNIT_ASSIGN_OR_RETURN(part.kernel,
                            CreateConvIntoSlice(request, isa, joined.output_shape().back()));
    channels_ += request.output_shape().back();

    const KernelTraits& traits = part.kernel->traits();
    traits_.name += (traits_.name.empty() ? "" : " | ") + traits.name;
    traits_.scratch_bytes = std::max(traits_.scratch_bytes, traits.scratch_bytes);
    traits_.thread_scratch_bytes =
        std::max(traits_.thread_scratch_bytes, traits.thread_scratch_bytes);
    return absl::OkStatus();
  }

  absl::Status Run(const KernelArgs& args) const override {
    for (const Part& part : parts_) {
      void* const output = args.output<float>() + part.first_channel;
      KernelArgs of_part = args;
      of_part.inputs = InputsOfConv(args.inputs, part.index);
      of_part.outputs = {&output, 1};
      SENNIT_RETURN_IF_ERROR(part.kernel->Run(of_part));
    }
    return absl::OkStatus();
  }

 private:
  struct Part {
    Node node;
    size_t index;
    size_t first_channel;
    std::unique_ptr<Kernel> kernel;
  };

  // A kernel may refer to its node, which must therefore not move.
  std::deque<Part> parts_;
  size_t channels_ = 0;
};

}  // namespace

absl::Status JoinConvs(Graph& graph) { return Rewrite(graph, JoinConcatenatedConvs).status(); }

MaybeKernel CreateJoinedConvs(const KernelRequest& request, const Microkernels& isa) {
  SENNIT_ASSIGN_OR_RETURN(const std::vector<TensorInfo> parts,
                          request.node.as<JoinedConvs>()->InferParts(request.inputs));
  auto kernel = std::make_unique<JoinedConvsKernel>();
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].dims->back() == Dim(0)) continue;
    SENNIT_RETURN_IF_ERROR(kernel->Add(request, isa, i, parts[i]));
  }
  return kernel;
}

}  // namespace sennit::cpu

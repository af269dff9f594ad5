#include "compute/reference/reference_backend.h"

#include <algorithm>

namespace sennit::reference {
namespace {

// Presents a plan's bare addresses to an implementation as tensors.
class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel(const KernelRequest& request, const Implementations::Function& function)
      : op_(request.node.op), function_(function) {
    traits_.name = "reference";
    for (const TensorInfo* input : request.inputs) inputs_.push_back(Describe(input));
    for (const TensorInfo& output : request.outputs) outputs_.push_back(Describe(&output));
  }

  absl::Status Run(const KernelArgs& args) const override {
    std::vector<Tensor> outputs = Bind(outputs_, args.outputs.data());
    return function_(*op_, {.inputs = Bind(inputs_, args.inputs.data()), .outputs = outputs});
  }

 private:
  struct Layout {
    DataType type = DataType::kUndefined;
    Shape shape;
  };

  static Layout Describe(const TensorInfo* info) {
    return info == nullptr ? Layout{} : Layout{info->type, *info->shape()};
  }

  static std::vector<Tensor> Bind(const std::vector<Layout>& layouts,
                                  const void* const* addresses) {
    std::vector<Tensor> tensors;
    tensors.reserve(layouts.size());
    for (const Layout& layout : layouts) {
      tensors.push_back(Tensor::Borrow(layout.type, layout.shape, *addresses++));
    }
    return tensors;
  }

  std::shared_ptr<const Operator> op_;
  const Implementations::Function& function_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
};

absl::StatusOr<std::vector<TensorInfo>> InferFromTensors(const Node& node,
                                                         std::span<const Tensor> inputs) {
  std::vector<TensorInfo> infos(inputs.size());
  std::vector<const TensorInfo*> present(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) present[i] = &(infos[i] = TensorInfo::Constant(inputs[i]));
  }
  return InferOutputs(*node.schema, *node.op, present, node.outputs.size());
}

}  // namespace

absl::Status ReferenceBackend::Supports(const Graph& /*graph*/, const Node& node) const {
  return reference::Supports(node);
}

absl::StatusOr<std::unique_ptr<Kernel>> ReferenceBackend::CreateKernel(
    const KernelRequest& request) const {
  return reference::CreateKernel(request);
}

absl::Status Supports(const Node& node) {
  const OperatorKind kind = node.schema->kind;
  if (kind == OperatorKind::kView || kind == OperatorKind::kShapeQuery ||
      AllImplementations().Find(node.op_type()) != nullptr) {
    return absl::OkStatus();
  }
  return Unsupported("%s has no reference implementation", node.op_type());
}

absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) {
  SENNIT_RETURN_IF_ERROR(Supports(request.node));
  return std::make_unique<ReferenceKernel>(request,
                                           *AllImplementations().Find(request.node.op_type()));
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node, std::span<const Tensor> inputs,
                                             const TensorAllocator& allocate,
                                             const SubgraphRunner& run_subgraph) {
  SENNIT_RETURN_IF_ERROR(Supports(node));
  SENNIT_ASSIGN_OR_RETURN(const std::vector<TensorInfo> infos, InferFromTensors(node, inputs));
  std::vector<Tensor> outputs(infos.size());
  const OperatorKind kind = node.schema->kind;
  if (kind != OperatorKind::kDataDependent) {
    SENNIT_RETURN_IF_ERROR(CheckNumericShapes(infos));
    if (kind == OperatorKind::kView) return std::vector{inputs[0].Reshaped(*infos[0].shape())};
    if (kind == OperatorKind::kShapeQuery) return std::vector{infos[0].CarriedTensor()};
    for (size_t i = 0; i < infos.size(); ++i) {
      SENNIT_ASSIGN_OR_RETURN(outputs[i], allocate(infos[i].type, *infos[i].shape()));
    }
    if (std::ranges::all_of(outputs, [](const Tensor& output) { return output.bytes().empty(); })) {
      return outputs;
    }
  }
  const Implementations::Function& function = *AllImplementations().Find(node.op_type());
  SENNIT_RETURN_IF_ERROR(function(*node.op, {inputs, outputs, run_subgraph, allocate}));
  return outputs;
}

}  // namespace sennit::reference

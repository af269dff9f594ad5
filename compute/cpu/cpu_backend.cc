#include "compute/cpu/cpu_backend.h"

#include <array>
#include <cstdlib>

#include "compute/cpu/direct/factories.h"
#include "compute/cpu/direct/separable_block.h"
#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/sweeps.h"
#include "compute/cpu/half/lower.h"
#include "compute/cpu/half/product.h"
#include "compute/cpu/integer/factories.h"
#include "compute/cpu/integer/float_tail.h"
#include "compute/cpu/isa.h"
#include "compute/cpu/kernels/factories.h"
#include "compute/cpu/kernels/join_convs.h"
#include "compute/cpu/sequence/factories.h"
#include "compute/cpu/vision/decode/lower.h"
#include "compute/cpu/vision/factories.h"
#include "compute/lowering/channels_last.h"
#include "compute/lowering/layout.h"
#include "compute/lowering/quantised_layout.h"
#include "compute/lowering/widen.h"
#include "compute/reference/reference_backend.h"
#include "graph/ops/arrangement.h"
#include "graph/ops/attention.h"
#include "graph/ops/generator.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/normalisation.h"
#include "graph/ops/recurrent.h"
#include "graph/ops/reduction.h"
#include "graph/ops/resize.h"
#include "graph/ops/standardisation.h"
#include "graph/ops/vision/image.h"

namespace sennit::cpu {
namespace {

template <typename Op>
bool IsOp(const Node& node) {
  return node.as<Op>() != nullptr;
}

template <const std::string_view& kName>
bool IsNamed(const Node& node) {
  return node.op_type() == kName;
}

struct FactoryEntry {
  bool (*handles)(const Node& node);
  KernelFactory* create;
};

// For each operator, the most specialised factory comes first.
constexpr auto kFactories = std::to_array<FactoryEntry>({
    {IsOp<SeparableBlock>, CreateSeparableBlock},
    {IsNamed<kChannelsLastConvTranspose>, CreateConvTranspose},
    {IsNamed<kChannelsLastConv>, CreateDepthwiseConv},
    {IsNamed<kChannelsLastConv>, CreateGemmConv},
    {IsNamed<kJoinedConvs>, CreateJoinedConvs},
    {IsNamed<kHalfConv>, CreateHalfConv},
    {IsNamed<kChannelsLastPool>, CreatePool},
    {IsOp<ops::MatMul>, CreateMatMul},
    {IsOp<ops::Gemm>, CreateGemm},
    {IsNamed<kChannelsLastIntegerConv>, CreateIntegerDepthwise},
    {IsNamed<kChannelsLastIntegerConv>, CreateIntegerConv},
    {IsNamed<kChannelsLastBytePool>, CreateBytePool},
    {IsOp<ops::QuantisedMatMul>, CreateIntegerMatMul},
    {IsOp<MatMulWithFloatTail>, CreateIntegerMatMul},
    {IsOp<ops::QuantisedAdd>, CreateQuantisedAdd},
    {IsOp<ops::Quantize>, CreateQuantize},
    {IsOp<ops::Dequantize>, CreateDequantize},
    {IsOp<ops::DynamicQuantize>, CreateDynamicQuantize},
    {IsOp<ops::Softmax>, CreateSoftmax},
    {IsOp<ops::Attention>, CreateAttention},
    {IsOp<ops::LayerNormalization>, CreateLayerNorm},
    {IsOp<ops::GroupNormalization>, CreateGroupNorm},
    {IsOp<ops::Recurrent>, CreateRecurrent},
    {IsOp<ops::Transpose>, CreateTranspose},
    {IsOp<ops::Concat>, CreateConcat},
    {IsOp<ops::Split>, CreateSplit},
    {IsOp<ops::Slice>, CreateSlice},
    {IsOp<ops::Gather>, CreateGather},
    {IsOp<ops::Expand>, CreateExpand},
    {IsOp<ops::Tile>, CreateTile},
    {IsOp<ops::ConstantOfShape>, CreateFill},
    {IsOp<ops::BlockShuffle>, CreateBlockShuffle},
    {IsOp<ops::Pad>, CreatePad},
    {IsOp<ops::Resize>, CreateResize},
    {IsOp<ops::Reduce>, CreateReduce},
    {IsOp<ops::ArgExtreme>, CreateArgExtreme},
    {IsOp<vision::ImageOperator>, CreateColourKernel},
    {IsOp<vision::ImageOperator>, CreateDecodeKernel},
    {IsOp<vision::ImageOperator>, CreateEdgeKernel},
    {IsOp<vision::ImageOperator>, CreateFeatureKernel},
    {IsOp<vision::ImageOperator>, CreateFilterKernel},
    {IsOp<vision::ImageOperator>, CreatePixelKernel},
    {IsOp<vision::ImageOperator>, CreateScalingKernel},
    {IsOp<vision::ImageOperator>, CreateStatisticsKernel},
    {IsOp<vision::ImageOperator>, CreateWarpKernel},
    {IsOp<Operator>, CreateChain},
});

}  // namespace

absl::StatusOr<std::shared_ptr<HostBackend>> CpuBackend::Create() {
  constexpr const char* kVariable = "SENNIT_CPU_ISA";
  const char* forced = std::getenv(kVariable);  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  const absl::StatusOr<const Microkernels*> isa = FindIsa(forced != nullptr ? forced : "");
  if (!isa.ok()) return WithContext(isa.status(), kVariable);
  return std::make_shared<CpuBackend>(**isa);
}

absl::Status CpuBackend::Supports(const Graph& /*graph*/, const Node& node) const {
  if (IsOp<MatMulWithFloatTail>(node)) return absl::OkStatus();
  if (IsNamed<kJoinedConvs>(node) || IsOp<SeparableBlock>(node)) return absl::OkStatus();
  return IsOp<ChannelsLast>(node) ? absl::OkStatus() : reference::Supports(node);
}

absl::Status CpuBackend::Lower(Graph& graph, const ExecutionOptions& options) const {
  SENNIT_RETURN_IF_ERROR(WidenHalfArithmetic(graph));
  PlanSizedDecoding(graph);
  SENNIT_RETURN_IF_ERROR(ExpandChannelNorms(graph));
  SENNIT_RETURN_IF_ERROR(FuseFloatTails(graph));
  SENNIT_RETURN_IF_ERROR(LowerToChannelsLast(graph));
  const HalfArithmetic* half = FindArithmetic(isa_, options.precision);
  if (half == nullptr) {
    SENNIT_RETURN_IF_ERROR(FuseSeparableBlocks(graph));
    SENNIT_RETURN_IF_ERROR(JoinConvs(graph));
  }
  // After the other fusions, from which it would hide element-wise nodes.
  SENNIT_RETURN_IF_ERROR(FuseElementwiseChains(graph, isa_));
  if (half != nullptr) LowerToHalf(graph, *half, options);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Kernel>> CpuBackend::CreateKernel(
    const KernelRequest& request) const {
  for (const FactoryEntry& factory : kFactories) {
    if (!factory.handles(request.node)) continue;
    MaybeKernel kernel = factory.create(request, isa_);
    if (!kernel.ok() || *kernel != nullptr) return kernel;
  }
  return reference::CreateKernel(request);
}

}  // namespace sennit::cpu

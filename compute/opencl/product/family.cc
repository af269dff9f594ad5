// Matrix products and convolutions in portable OpenCL C.
#include <algorithm>

#include "compute/lowering/shuffle.h"
#include "compute/opencl/families.h"
#include "compute/opencl/product/winograd.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"

namespace sennit::opencl {
namespace {

// Winograd's intermediate tensors may take this share of the device's memory.
constexpr size_t kWinogradMemoryShare = 8;

struct Offer {
  double cycles;
  Candidate candidate;
};

bool SupportsProduct(const Graph& graph, const Node& node) {
  const bool is_convolution = node.as<ops::Conv>() != nullptr;
  if (!is_convolution && node.as<ops::MatMul>() == nullptr && node.as<ops::Gemm>() == nullptr) {
    return false;
  }
  // Lowering turns the others into FP32.
  constexpr TypeSet kTypes{DataType::kFloat32, DataType::kFloat16, DataType::kBfloat16};
  if (!kTypes.contains(graph.info(node.inputs[0]).type)) return false;
  const auto is_image = [&](size_t input) {
    const std::optional<Dims>& dims = graph.info(node.inputs[input]).dims;
    return dims && IsImageRank(dims->size());
  };
  return !is_convolution || is_image(ops::Conv::kInput) || is_image(ops::Conv::kWeights);
}

Candidate TiledCandidate(const KernelRequest& request, const DeviceInfo& device,
                         const std::shared_ptr<const ProductProblem>& problem,
                         const ProductTiling& tiling) {
  const bool half = device.half_arithmetic && request.options.precision == Precision::kF16 &&
                    request.type(0) == DataType::kFloat16;
  return {absl::StrFormat("%s%s %s", half ? "half " : "",
                          problem->is_pointwise() ? "gemm" : "implicit gemm", tiling.name()),
          [&request, &device, problem, tiling, half](KernelBuilder& builder) {
            LaunchTiledProduct(
                builder, device, *problem, tiling,
                {PrepareA(builder, request, *problem), PrepareB(builder, request, *problem),
                 PrepareTail(builder, request, *problem), half});
          }};
}

void OfferWinograd(const KernelRequest& request, const DeviceInfo& device,
                   const ProductProblem& problem, int tile, std::vector<Offer>& offers) {
  const WinogradConvolution winograd(problem, tile);
  if (winograd.scratch_floats() * sizeof(float) > device.memory_bytes / kWinogradMemoryShare)
    return;
  for (const ProductTiling& tiling : RankTilings(winograd.products(), device)) {
    if (tiling.splits > 1) continue;
    offers.push_back({tiling.cycles + winograd.TransformCycles(device),
                      {absl::StrFormat("winograd F(%d,3) %s", tile, tiling.name()),
                       [&request, &device, winograd, tiling](KernelBuilder& builder) {
                         winograd.Launch(builder, request, device, tiling);
                       }}});
  }
}

void ProposeProduct(const KernelRequest& request, const DeviceInfo& device,
                    Candidates& candidates) {
  std::optional<ProductProblem> described = ProductProblem::Of(request);
  if (!described) return;
  const auto problem = std::make_shared<const ProductProblem>(*std::move(described));
  std::vector<Offer> offers;
  for (const ProductTiling& tiling : RankTilings(*problem, device)) {
    offers.push_back({tiling.cycles, TiledCandidate(request, device, problem, tiling)});
  }
  Candidate last_resort = std::move(offers.back().candidate);
  offers.pop_back();
  // A depthwise convolution has far better kernels of its own.
  if (problem->groups > 1 && problem->channels == 1) offers.clear();
  if (MayUseWinograd(request, *problem)) {
    for (const int tile : {4, 2}) OfferWinograd(request, device, *problem, tile, offers);
  }
  std::ranges::sort(offers, {}, &Offer::cycles);
  for (Offer& offer : offers) candidates.push_back(std::move(offer.candidate));
  candidates.push_back(std::move(last_resort));
}

}  // namespace

const Family kProductFamily = {SupportsProduct, ProposeProduct};

}  // namespace sennit::opencl

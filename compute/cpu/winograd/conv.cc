// A task is a block of tiles against one panel of output channels. It transforms the block's
// patches, multiplies them by the weights at each point and transforms the products back, all
// within one thread's cache.
#include "compute/cpu/winograd/conv.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "compute/cpu/direct/separable_block.h"
#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/panels.h"
#include "compute/cpu/half/lower.h"
#include "compute/cpu/kernels/join_convs.h"
#include "compute/cpu/winograd/tiling.h"
#include "compute/lowering/raw_input.h"

namespace sennit::cpu {
namespace {

// Points take the place of taps, so the weights are read in the order in which they lie.
Panels WinogradPanels(const ConvProblem& conv, const WinogradTransforms& transforms,
                      const Microkernels& isa) {
  return {isa, transforms.points(), conv.window.channels, conv.output_channels};
}

void TransformPanel(const Panels& panels, const WinogradTransforms& transforms, size_t panel,
                    const float* weights, float* packed) {
  constexpr size_t kTaps = kWinogradKernel * kWinogradKernel;
  // Enough to read whole cache lines, and few enough to stay in L1.
  constexpr size_t kChannelsAtOnce = 16;
  const Range columns = panels.ColumnsOf(panel);
  const size_t length = panels.RowLength(panel);
  const size_t filter_stride = panels.depth() * kTaps;
  std::vector<float> taps(kChannelsAtOnce * kTaps * length);
  for (size_t first = 0; first < panels.depth(); first += kChannelsAtOnce) {
    const size_t count = std::min(kChannelsAtOnce, panels.depth() - first);
    panels.isa().transpose(weights + (columns.begin * filter_stride) + (first * kTaps),
                           filter_stride, columns.size(), count * kTaps, taps.data(), length);
    for (size_t i = 0; i < count; ++i) {
      transforms.filter(taps.data() + (i * kTaps * length), length,
                        packed + panels.Offset(panel) + ((first + i) * length),
                        panels.depth() * length);
    }
  }
}

Packing WinogradPacking(const Panels& panels, const WinogradTransforms& transforms) {
  return {.format = absl::StrFormat("%s winograd %d", panels.isa().name, transforms.tile),
          .floats = panels.size(),
          .parts = panels.count(),
          .pack = [panels, &transforms](const float* weights, size_t panel, float* packed) {
            TransformPanel(panels, transforms, panel, weights, packed);
          }};
}

// A [points][tiles][channels] array in a thread's scratch memory.
struct PointArray {
  // The spare line keeps the points of a tile out of each other's cache sets.
  PointArray(size_t tiles, size_t row_length)
      : tile_stride(row_length), point_stride(AlignUp(tiles * row_length, 2 * kLine) + kLine) {}

  static constexpr size_t kLine = kAlignment / sizeof(float);
  size_t tile_stride;
  size_t point_stride;
};

class WinogradConv final : public IsaKernel {
 public:
  WinogradConv(const ConvProblem& conv, const WinogradTiling& tiling, const Panels& panels,
               PackedOperand weights, size_t output_stride)
      : IsaKernel(panels.isa(), absl::StrFormat("winograd F(%d,3)", tiling.transforms->tile)),
        conv_(conv),
        output_stride_(output_stride),
        tiling_(tiling),
        transforms_(*tiling.transforms),
        panels_(panels),
        weights_(std::move(weights)),
        patches_(tiling.block_tiles, AlignUp(conv.window.channels, isa_.lanes)),
        products_(tiling.block_tiles, panels.RowLength(0)),
        zeros_(conv.window.channels) {
    traits_.thread_scratch_bytes =
        kAlignment +
        (transforms_.points() * (patches_.point_stride + products_.point_stride) * sizeof(float));
    traits_.in_place_inputs = {ops::Conv::kResidual};
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float* weights = weights_.Get(args);
    const size_t blocks = CountBlocks(args.pool.threads());
    // A thread's scratch starts with the number of the block whose patches it holds, since its next
    // task is most often the same block against another panel.
    for (int thread = 0; thread < args.pool.threads(); ++thread) {
      *args.thread_scratch<size_t>(thread) = blocks;
    }
    args.pool.ParallelFor(blocks * panels_.count(), [&](size_t task, int thread) {
      const size_t block = task / panels_.count();
      const size_t panel = task % panels_.count();
      const Range tiles = Share(tiling_.tiles, block, blocks);
      float* patches = args.thread_scratch<float>(thread) + PointArray::kLine;
      float* products = patches + (transforms_.points() * patches_.point_stride);
      if (std::exchange(*args.thread_scratch<size_t>(thread), block) != block) {
        TransformPatches(args.input<float>(ops::Conv::kInput), tiles, patches);
      }
      MultiplyPoints(patches, tiles.size(), weights, panel, products);
      TransformProducts(args, products, tiles, panels_.ColumnsOf(panel));
    });
    return absl::OkStatus();
  }

 private:
  // Of a tile's first output.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  Corner CornerOf(size_t tile) const {
    const size_t row = tile / tiling_.across;
    return {static_cast<int64_t>(row / tiling_.down),
            static_cast<int64_t>(row % tiling_.down * transforms_.tile),
            static_cast<int64_t>(tile % tiling_.across * transforms_.tile)};
  }

  // Blocks shrink until the tasks divide evenly among the threads, but not below a register tile.
  size_t CountBlocks(size_t threads) const {
    size_t blocks = DivideUp(tiling_.tiles, tiling_.block_tiles);
    while (blocks * panels_.count() % threads != 0 &&
           (blocks + 1) * isa_.gemm_rows <= tiling_.tiles) {
      ++blocks;
    }
    return blocks;
  }

  void TransformPatches(const float* input, Range tiles, float* patches) const {
    const ops::WindowAxis y = conv_.window.y;
    const ops::WindowAxis x = conv_.window.x;
    const size_t channels = conv_.window.channels;
    const auto side = static_cast<int64_t>(transforms_.patch());
    std::array<const float*, kMostWinogradPoints> pixels{};
    for (size_t tile = tiles.begin; tile < tiles.end; ++tile, patches += patches_.tile_stride) {
      const Corner corner = CornerOf(tile);
      const int64_t top = corner.y - y.pad_begin;
      const int64_t left = corner.x - x.pad_begin;
      const float** pixel = pixels.data();
      for (int64_t row = top; row < top + side; ++row) {
        const int64_t width = row >= 0 && row < y.input ? x.input : 0;
        const int64_t row_start = ((corner.image * y.input) + row) * x.input;
        for (int64_t column = left; column < left + side; ++column) {
          const bool inside = column >= 0 && column < width;
          *pixel++ = inside ? input + ((row_start + column) * channels) : zeros_.data();
        }
      }
      transforms_.input(pixels.data(), channels, patches, patches_.point_stride);
    }
  }

  void MultiplyPoints(const float* patches, size_t tiles, const float* weights, size_t panel,
                      float* products) const {
    GemmBlock block{.rows = tiles,
                    .columns = panels_.RowLength(panel),
                    .depth = panels_.depth(),
                    .a_stride = patches_.tile_stride,
                    .c_stride = products_.tile_stride};
    for (size_t point = 0; point < transforms_.points(); ++point) {
      block.a = patches + (point * patches_.point_stride);
      block.b = weights + panels_.Offset(panel) + (point * block.depth * block.columns);
      block.c = products + (point * products_.point_stride);
      isa_.gemm(block);
    }
  }

  void TransformProducts(const KernelArgs& args, const float* products, Range tiles,
                         Range channels) const {
    const int64_t height = conv_.window.y.output;
    const int64_t width = conv_.window.x.output;
    const ops::Activation& activation = conv_.op.activation;
    const float* bias = OffsetOrNull(args.input<float>(ops::Conv::kBias), channels.begin);
    OutputTile to{.row_stride = width * output_stride_,
                  .column_stride = output_stride_,
                  .channels = channels.size(),
                  .tail = MakeTail(bias, nullptr, activation)};
    for (size_t tile = tiles.begin; tile < tiles.end; ++tile, products += products_.tile_stride) {
      const Corner corner = CornerOf(tile);
      const size_t pixel = (((corner.image * height) + corner.y) * width) + corner.x;
      const size_t offset = (pixel * output_stride_) + channels.begin;
      to.output = args.output<float>() + offset;
      to.rows = std::min<size_t>(transforms_.tile, height - corner.y);
      to.columns = std::min<size_t>(transforms_.tile, width - corner.x);
      to.tail.addend = OffsetOrNull(args.input<float>(ops::Conv::kResidual), offset);
      transforms_.output(products, products_.point_stride, to);
      if (NeedsOwnPass(activation)) Activate(to);
    }
  }

  void Activate(const OutputTile& tile) const {
    for (size_t row = 0; row < tile.rows; ++row) {
      for (size_t column = 0; column < tile.columns; ++column) {
        float* pixel = tile.output + (row * tile.row_stride) + (column * tile.column_stride);
        isa_.activate(conv_.op.activation, pixel, tile.channels, pixel);
      }
    }
  }

  ConvProblem conv_;
  size_t output_stride_;
  WinogradTiling tiling_;
  const WinogradTransforms& transforms_;
  Panels panels_;
  PackedOperand weights_;
  PointArray patches_;
  PointArray products_;
  std::vector<float> zeros_;
};

// `WeightedInputs`, with this backend's own operators.
size_t WeightedCpuInputs(const Node& node) {
  if (node.op_type() == kHalfConv) return ops::Conv::kResidual;
  if (node.as<SeparableBlock>() != nullptr) return SeparableBlock::kResidual;
  return node.op_type() == kJoinedConvs ? node.inputs.size() : WeightedInputs(node);
}

}  // namespace

MaybeKernel CreateWinogradConv(const KernelRequest& request, const Microkernels& isa,
                               size_t output_stride, double rival_speed) {
  if (!request.options.winograd || !request.weight(ops::Conv::kWeights)) return nullptr;
  const ConvProblem conv(request);
  const std::optional<WinogradTiling> tiling = ChooseWinogradTiling(conv, isa, rival_speed);
  if (!tiling ||
      CarriesRawInput(request.graph, request.node.inputs[ops::Conv::kInput], WeightedCpuInputs)) {
    return nullptr;
  }
  const Panels panels = WinogradPanels(conv, *tiling->transforms, isa);
  SENNIT_ASSIGN_OR_RETURN(PackedOperand weights,
                          PackedOperand::Create(request, ops::Conv::kWeights,
                                                WinogradPacking(panels, *tiling->transforms)));
  return std::make_unique<WinogradConv>(conv, *tiling, panels, std::move(weights), output_stride);
}

}  // namespace sennit::cpu

#include <array>

#include "compute/opencl/direct/kernels.h"
#include "compute/opencl/direct/window.h"
#include "compute/opencl/lanes.h"
#include "graph/ops/convolution.h"

namespace sennit::opencl::direct {
namespace {

// The outputs of one work-item.
struct Tile {
  int64_t rows;
  int64_t columns;
};

bool HasTiledKernel(const Window& window) {
  const Axis& x = window.x;
  const Axis& y = window.y;
  return (x.kernel == 3 || x.kernel == 5) && y.kernel == x.kernel && x.stride <= 2 &&
         y.stride == x.stride && x.dilation == 1 && y.dilation == 1 &&
         window.channels == window.output_channels;
}

// As timed on an H100. At a stride of 2, neighbouring outputs share too little to repay a second
// column.
std::array<Tile, 4> TilesByPromise(const Window& window) {
  std::array<Tile, 4> tiles = {{{2, 2}, {2, 1}, {4, 1}, {7, 2}}};
  if (window.x.stride == 2) std::swap(tiles[0], tiles[window.x.kernel == 3 ? 1 : 2]);
  return tiles;
}

// With no `tile`, uses the kernel for any window.
void BuildDepthwise(KernelBuilder& builder, const KernelRequest& request, const Window& window,
                    std::optional<Tile> tile) {
  using enum ops::Conv::Input;
  const int64_t width = window.channels == window.output_channels ? LaneWidth(window.channels) : 1;
  ProgramSpec program = LaneProgram({"direct/window.cl", "direct/depthwise.cl"}, width,
                                    request.type(kInput), request.outputs[0].type);
  program.Define("R", request.type(request.has(kResidual) ? kResidual : kInput));
  if (tile) {
    program.Define("TAPS", window.x.kernel).Define("STRIDE", window.x.stride);
    program.Define("ROWS", tile->rows).Define("COLUMNS", tile->columns);
  }
  const ops::Activation activation =
      DefineActivation(program, ChannelsLast::Unwrap<ops::Conv>(request.node).activation);
  const int64_t taps = int64_t{window.y.kernel} * window.x.kernel;
  const auto [rows, columns] = tile.value_or(Tile{1, 1});
  const int64_t items =
      window.Items(DivideUp(window.y.output, rows), DivideUp(window.x.output, columns), width);
  builder.LaunchEach(program, "depthwise", items,
                     {Input{kInput}, TapsFirst(builder, request, kWeights, taps),
                      TapsFirst(builder, request, kBias, 1), Input{kResidual}, Output{},
                      Argument::Bits(window), activation.alpha, activation.beta});
}

}  // namespace

void ProposeDepthwise(const KernelRequest& request, Candidates& candidates) {
  const auto& op = ChannelsLast::Unwrap<ops::Conv>(request.node);
  const Window window = ConvolutionWindow(request, op);
  if (op.group == 1 || op.group != window.channels) return;
  const auto add = [&](std::string name, std::optional<Tile> tile) {
    candidates.push_back({std::move(name), [&request, window, tile](KernelBuilder& builder) {
                            BuildDepthwise(builder, request, window, tile);
                          }});
  };
  if (HasTiledKernel(window)) {
    for (const Tile tile : TilesByPromise(window)) {
      add(absl::StrFormat("depthwise tile %dx%d", tile.rows, tile.columns), tile);
    }
  }
  add("depthwise", std::nullopt);
}

}  // namespace sennit::opencl::direct

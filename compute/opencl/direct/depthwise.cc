#include <algorithm>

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

int64_t TileItems(const Window& window, Tile tile, int64_t width) {
  return window.Items(DivideUp(window.y.output, tile.rows), DivideUp(window.x.output, tile.columns),
                      width);
}

// Larger tiles read less, but leave a small layer too few work-items to hide the memory's latency.
std::vector<Tile> TilesByPromise(const Window& window, const DeviceInfo& device) {
  constexpr int64_t kItemsPerUnit = 256;
  std::vector<Tile> tiles = {{4, 2}, {2, 2}, {1, 2}, {1, 1}};
  if (window.x.stride == 2 || window.x.kernel == 5) std::swap(tiles[0], tiles[1]);
  const auto fills_device = [&](Tile tile) {
    return TileItems(window, tile, LaneWidth(window.channels)) >=
           device.compute_units * kItemsPerUnit;
  };
  const auto best = std::find_if(tiles.begin(), tiles.end() - 1, fills_device);
  std::rotate(tiles.begin(), best, best + 1);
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
  builder.LaunchEach(program, "depthwise", TileItems(window, tile.value_or(Tile{1, 1}), width),
                     {Input{kInput}, TapsFirst(builder, request, kWeights, taps),
                      TapsFirst(builder, request, kBias, 1), Input{kResidual}, Output{},
                      Argument::Bits(window), activation.alpha, activation.beta});
}

}  // namespace

void ProposeDepthwise(const KernelRequest& request, const DeviceInfo& device,
                      Candidates& candidates) {
  const auto& op = ChannelsLast::Unwrap<ops::Conv>(request.node);
  const Window window = ConvolutionWindow(request, op);
  if (op.group == 1 || op.group != window.channels) return;
  const auto add = [&](std::string name, std::optional<Tile> tile) {
    candidates.push_back({std::move(name), [&request, window, tile](KernelBuilder& builder) {
                            BuildDepthwise(builder, request, window, tile);
                          }});
  };
  if (HasTiledKernel(window)) {
    for (const Tile tile : TilesByPromise(window, device)) {
      add(absl::StrFormat("depthwise tile %dx%d", tile.rows, tile.columns), tile);
    }
  }
  add("depthwise", std::nullopt);
}

}  // namespace sennit::opencl::direct

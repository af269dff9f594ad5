#include <cstring>

#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/pixel/planes.h"

namespace sennit::cpu {
namespace {

template <typename Op>
class TileKernel : public IsaKernel {
 public:
  TileKernel(const KernelRequest& request, const Microkernels& isa, std::string_view method)
      : IsaKernel(isa, method),
        op_(*request.node.as<Op>()),
        loops_(*isa.vision->pixel),
        shape_(request.shape(0)) {
    if (request.type(0) == DataType::kUint8 && request.shape(0) == request.output_shape()) {
      traits_.in_place_inputs = {0};
    }
  }

  absl::Status Run(const KernelArgs& args) const final {
    ParallelTiles(args.pool, shape_, [&](size_t image, Range tile) { RunTile(args, image, tile); });
    return absl::OkStatus();
  }

 protected:
  virtual void RunTile(const KernelArgs& args, size_t image, Range tile) const = 0;

  Range ElementsOf(Range tile) const {
    return {tile.begin * shape_.channels, tile.end * shape_.channels};
  }

  const Op& op_;
  const PixelMicrokernels& loops_;
  vision::ImageShape shape_;
};

class PixelArithmeticKernel final : public TileKernel<vision::PixelArithmetic> {
 public:
  PixelArithmeticKernel(const KernelRequest& request, const Microkernels& isa)
      : TileKernel(request, isa, "pixel arithmetic"),
        other_(request.inputs.size() - 1),
        other_channels_(request.shape(other_).back()),
        other_pixels_(ElementCount(request.shape(other_)) / other_channels_) {}

 private:
  void RunTile(const KernelArgs& args, size_t /*image*/, Range tile) const override {
    const uint8_t* b = args.input<uint8_t>(other_) + (tile.begin % other_pixels_ * other_channels_);
    TilePlanes repeated;
    if (other_channels_ != shape_.channels) {
      loops_.merge(b, 0, tile.size(), shape_.channels, repeated.bytes);
      b = repeated.bytes;
    }
    const Range run = ElementsOf(tile);
    loops_.combine(op_, args.input<uint8_t>(0) + run.begin, b, run.size(),
                   args.output<uint8_t>() + run.begin);
  }

  // The second operand. Not is given its first again.
  size_t other_;
  int64_t other_channels_;
  size_t other_pixels_;
};

LevelSplit SplitOf(const vision::Threshold& op) {
  using enum vision::Threshold::Mode;
  constexpr LevelSplit::Side kUnchanged{UINT8_MAX, 0};
  constexpr LevelSplit::Side kZero{0, 0};
  if (op.mode == kBinary) return {op.threshold, {0, op.value}, kZero};
  if (op.mode == kBinaryInverted) return {op.threshold, kZero, {0, op.value}};
  if (op.mode == kTruncate) return {op.threshold, {0, op.threshold}, kUnchanged};
  if (op.mode == kToZero) return {op.threshold, kUnchanged, kZero};
  return {op.threshold, kZero, kUnchanged};
}

class ThresholdKernel final : public TileKernel<vision::Threshold> {
 public:
  ThresholdKernel(const KernelRequest& request, const Microkernels& isa)
      : TileKernel(request, isa, "threshold"), split_(SplitOf(op_)) {}

 private:
  void RunTile(const KernelArgs& args, size_t /*image*/, Range tile) const override {
    const Range run = ElementsOf(tile);
    loops_.threshold(split_, args.input<uint8_t>(0) + run.begin, run.size(),
                     args.output<uint8_t>() + run.begin);
  }

  LevelSplit split_;
};

class RangeThresholdKernel final : public TileKernel<vision::Threshold> {
 public:
  RangeThresholdKernel(const KernelRequest& request, const Microkernels& isa)
      : TileKernel(request, isa, "range threshold") {
    traits_.in_place_inputs.clear();
  }

 private:
  void RunTile(const KernelArgs& args, size_t /*image*/, Range tile) const override {
    uint8_t* mask = args.output<uint8_t>() + tile.begin;
    std::memset(mask, op_.value, tile.size());
    ForEachPlane(loops_, args.input<uint8_t>(0), shape_.channels, tile,
                 [&](size_t channel, const uint8_t* plane) {
                   loops_.keep_range(op_.least(channel), op_.greatest(channel), plane, tile.size(),
                                     mask);
                 });
  }
};

class LookupKernel final : public TileKernel<vision::Lookup> {
 public:
  LookupKernel(const KernelRequest& request, const Microkernels& isa)
      : TileKernel(request, isa, "lookup"), table_rank_(request.shape(1).size()) {}

 private:
  void RunTile(const KernelArgs& args, size_t image, Range tile) const override {
    const auto* input = args.input<uint8_t>(0);
    const auto* tables = args.input<uint8_t>(1);
    auto* output = args.output<uint8_t>();
    if (table_rank_ == 1) return LookUpPlanes(loops_, tables, input, 1, ElementsOf(tile), output);
    if (table_rank_ == 3) tables += image * shape_.channels * vision::kByteLevels;
    LookUpPlanes(loops_, tables, input, shape_.channels, tile, output);
  }

  size_t table_rank_;
};

class PolarKernel final : public TileKernel<vision::Polar> {
 public:
  PolarKernel(const KernelRequest& request, const Microkernels& isa)
      : TileKernel(request, isa, "polar") {}

 private:
  void RunTile(const KernelArgs& args, size_t /*image*/, Range tile) const override {
    const Range run = ElementsOf(tile);
    loops_.polar(op_.measure, args.input<int16_t>(0) + run.begin,
                 args.input<int16_t>(1) + run.begin, run.size(), args.output<float>() + run.begin);
  }
};

}  // namespace

MaybeKernel CreatePixelKernel(const KernelRequest& request, const Microkernels& isa) {
  const Node& node = request.node;
  if (node.as<vision::PixelArithmetic>()) {
    return std::make_unique<PixelArithmeticKernel>(request, isa);
  }
  if (node.as<vision::Lookup>()) return std::make_unique<LookupKernel>(request, isa);
  if (node.as<vision::Polar>()) return std::make_unique<PolarKernel>(request, isa);
  const auto* threshold = node.as<vision::Threshold>();
  if (threshold == nullptr) return nullptr;
  if (threshold->mode == vision::Threshold::Mode::kRange) {
    return std::make_unique<RangeThresholdKernel>(request, isa);
  }
  return std::make_unique<ThresholdKernel>(request, isa);
}

}  // namespace sennit::cpu

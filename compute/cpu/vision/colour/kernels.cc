#include "compute/cpu/vision/colour/microkernels.h"
#include "compute/cpu/vision/factories.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {
namespace {

using vision::ConvertColour;

// Few enough that what passes from one loop to the next stays in the first-level cache.
constexpr size_t kColourBlock = 2048;

// For pixels in the order that the operator reads or writes.
ColourMatrix MatrixOf(const ConvertColour& op) {
  using enum ConvertColour::Format;
  if (op.target == kRgb) return {vision::kToRed, vision::kToGreen, vision::kToBlue};
  if (op.target == kBgr) return {vision::kToBlue, vision::kToGreen, vision::kToRed};
  ColourMatrix matrix = {op.target == kGrey ? vision::kToGrey : vision::kToY, vision::kToU,
                         vision::kToV};
  if (op.source == kBgr) {
    for (vision::ColourWeights& weights : matrix) std::swap(weights.first, weights.third);
  }
  return matrix;
}

// Calls `body(line, first, count)` for blocks that cover `lines` lines of `length` pixels.
void ForPixelBlocks(ThreadPool& pool, size_t lines, size_t length, const auto& body) {
  const size_t blocks = DivideUp(length, kColourBlock);
  ParallelRanges(pool, lines * blocks, std::min(length, kColourBlock), [&](Range range) {
    size_t line = range.begin / blocks;
    size_t first = range.begin % blocks * kColourBlock;
    for (size_t i = 0; i < range.size(); ++i) {
      body(line, first, std::min(kColourBlock, length - first));
      first += kColourBlock;
      if (first < length) continue;
      first = 0;
      ++line;
    }
  });
}

class ColourKernel : public IsaKernel {
 protected:
  ColourKernel(const Microkernels& isa, std::string_view method, const KernelRequest& request)
      : IsaKernel(isa, method), steps_(*isa.vision->colour), shape_(request.shape(0)) {}

  size_t pixel_count() const { return shape_.images * shape_.height * shape_.width; }

  const ColourMicrokernels& steps_;
  // Of input 0.
  vision::ImageShape shape_;
};

// Among RGB, BGR and grey.
class PackedColourKernel final : public ColourKernel {
 public:
  PackedColourKernel(const Microkernels& isa, const KernelRequest& request, const ConvertColour& op)
      : ColourKernel(isa, "colour", request), op_(op), matrix_(MatrixOf(op)) {}

  absl::Status Run(const KernelArgs& args) const override {
    using enum ConvertColour::Format;
    ParallelRanges(args.pool, pixel_count(), 1, [&](Range pixels) {
      const uint8_t* from = args.input<uint8_t>(0) + (pixels.begin * shape_.channels);
      uint8_t* to = args.output<uint8_t>() + (pixels.begin * ConvertColour::Channels(op_.target));
      if (op_.source == kGrey) return steps_.merge({from, from, from}, 3, pixels.size(), to);
      if (op_.target == kGrey) return steps_.encode(from, pixels.size(), matrix_, to, nullptr);
      steps_.swap_red_and_blue(from, pixels.size(), to);
    });
    return absl::OkStatus();
  }

 private:
  const ConvertColour& op_;
  ColourMatrix matrix_;
};

// From or to 4:2:0, a block of two rows at a time.
class YuvKernel final : public ColourKernel {
 public:
  YuvKernel(const Microkernels& isa, const KernelRequest& request, const ConvertColour& op)
      : ColourKernel(isa, "4:2:0", request),
        op_(op),
        matrix_(MatrixOf(op)),
        row_pairs_(op.Height(shape_) / 2),
        output_elements_(vision::ImageShape(request.output_shape()).image_elements()),
        source_chroma_(op.source, 2 * row_pairs_ * shape_.width),
        target_chroma_(op.target, 2 * row_pairs_ * shape_.width) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t width = shape_.width;
    const auto convert = [&](size_t line, size_t first, size_t count) {
      const size_t image = line / row_pairs_;
      const size_t pair = line % row_pairs_;
      Convert({.from = args.input<uint8_t>(0) + (image * shape_.image_elements()),
               .to = args.output<uint8_t>() + (image * output_elements_),
               .pixel = (2 * pair * width) + first,
               .chroma = ((pair * width) + first) / 2,
               .count = count});
    };
    ForPixelBlocks(args.pool, shape_.images * row_pairs_, width, convert);
    return absl::OkStatus();
  }

 private:
  struct Block {
    // The start of the image.
    const uint8_t* from;
    uint8_t* to;
    // The indices of the first pixel and chroma sample.
    size_t pixel;
    size_t chroma;
    size_t count;
  };

  void Convert(const Block& block) const {
    const size_t upper = block.pixel;
    const size_t lower = upper + shape_.width;
    alignas(64) uint8_t pairs[kColourBlock];
    if (!ConvertColour::IsYuv(op_.source)) {
      steps_.encode(block.from + (3 * upper), block.count, matrix_, block.to + upper, pairs);
      steps_.encode(block.from + (3 * lower), block.count, matrix_, block.to + lower, nullptr);
      return WriteChroma(block, pairs);
    }
    if (ConvertColour::Channels(op_.target) == 3) {
      return steps_.decode(block.from + upper, ReadChroma(block, pairs), block.count, shape_.width,
                           matrix_, block.to + (3 * upper));
    }
    for (const size_t row : {upper, lower})
      std::copy_n(block.from + row, block.count, block.to + row);
    if (ConvertColour::IsYuv(op_.target)) WriteChroma(block, ReadChroma(block, pairs));
  }

  // Pairs of U and V, which may lie in `spare`.
  const uint8_t* ReadChroma(const Block& block, uint8_t* spare) const {
    const auto [u, v, step] = source_chroma_;
    const uint8_t* base = block.from + (block.chroma * step);
    if (step == 2) return base + u;
    steps_.merge({base + u, base + v}, 2, block.count / 2, spare);
    return spare;
  }

  void WriteChroma(const Block& block, const uint8_t* pairs) const {
    const auto [u, v, step] = target_chroma_;
    uint8_t* base = block.to + (block.chroma * step);
    if (step == 1) return steps_.split(pairs, 2, block.count / 2, {base + u, base + v});
    std::copy_n(pairs, block.count, base + u);
  }

  const ConvertColour& op_;
  ColourMatrix matrix_;
  size_t row_pairs_;
  size_t output_elements_;
  ConvertColour::Chroma source_chroma_;
  ConvertColour::Chroma target_chroma_;
};

class ExtractChannelKernel final : public ColourKernel {
 public:
  ExtractChannelKernel(const Microkernels& isa, const KernelRequest& request, size_t channel)
      : ColourKernel(isa, "extract channel", request), channel_(channel) {}

  absl::Status Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, pixel_count(), 1, [&](Range pixels) {
      ChannelPlanes planes = {};
      planes[channel_] = args.output<uint8_t>() + pixels.begin;
      steps_.split(args.input<uint8_t>(0) + (pixels.begin * shape_.channels), shape_.channels,
                   pixels.size(), planes);
    });
    return absl::OkStatus();
  }

 private:
  size_t channel_;
};

class CombineChannelsKernel final : public ColourKernel {
 public:
  CombineChannelsKernel(const Microkernels& isa, const KernelRequest& request)
      : ColourKernel(isa, "combine channels", request) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t channels = args.inputs.size();
    ParallelRanges(args.pool, pixel_count(), 1, [&](Range pixels) {
      ConstChannelPlanes planes = {};
      for (size_t c = 0; c < channels; ++c) planes[c] = args.input<uint8_t>(c) + pixels.begin;
      steps_.merge(planes, channels, pixels.size(),
                   args.output<uint8_t>() + (pixels.begin * channels));
    });
    return absl::OkStatus();
  }
};

class ConvertDepthKernel final : public ColourKernel {
 public:
  ConvertDepthKernel(const Microkernels& isa, const KernelRequest& request,
                     const vision::ConvertDepth& op)
      : ColourKernel(isa, "depth", request),
        loop_(steps_.find_depth_loop(request.type(0), op.type)),
        rescaling_(op.rescaling),
        input_size_(ElementSize(request.type(0))),
        output_size_(ElementSize(op.type)) {}

  absl::Status Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, pixel_count() * shape_.channels, 1, [&](Range elements) {
      loop_(args.input<std::byte>(0) + (elements.begin * input_size_), elements.size(), rescaling_,
            args.output<std::byte>() + (elements.begin * output_size_));
    });
    return absl::OkStatus();
  }

 private:
  DepthLoop loop_;
  vision::Rescaling rescaling_;
  size_t input_size_;
  size_t output_size_;
};

class NormaliseImageKernel final : public ColourKernel {
 public:
  NormaliseImageKernel(const Microkernels& isa, const KernelRequest& request,
                       const vision::Normalise& op)
      : ColourKernel(isa, "normalise", request),
        loop_(steps_.find_depth_loop(DataType::kUint8, DataType::kFloat32)) {
    for (int64_t c = 0; c < shape_.channels; ++c) rescalings_.push_back(op.RescalingOf(c));
  }

  absl::Status Run(const KernelArgs& args) const override {
    const size_t plane = shape_.height * shape_.width;
    const size_t channels = shape_.channels;
    ForPixelBlocks(args.pool, shape_.images, plane, [&](size_t image, size_t first, size_t count) {
      alignas(64) uint8_t block[vision::kMaxChannels][kColourBlock];
      steps_.split(args.input<uint8_t>(0) + (((image * plane) + first) * channels), channels, count,
                   {block[0], block[1], block[2], block[3]});
      for (size_t c = 0; c < channels; ++c) {
        loop_(block[c], count, rescalings_[c],
              args.output<float>() + (((image * channels) + c) * plane) + first);
      }
    });
    return absl::OkStatus();
  }

 private:
  DepthLoop loop_;
  std::vector<vision::Rescaling> rescalings_;
};

}  // namespace

MaybeKernel CreateColourKernel(const KernelRequest& request, const Microkernels& isa) {
  const Node& node = request.node;
  if (const auto* op = node.as<ConvertColour>()) {
    if (ConvertColour::IsYuv(op->source) || ConvertColour::IsYuv(op->target)) {
      return std::make_unique<YuvKernel>(isa, request, *op);
    }
    return std::make_unique<PackedColourKernel>(isa, request, *op);
  }
  if (const auto* op = node.as<vision::ExtractChannel>()) {
    return std::make_unique<ExtractChannelKernel>(isa, request, op->channel);
  }
  if (node.as<vision::CombineChannels>() != nullptr) {
    return std::make_unique<CombineChannelsKernel>(isa, request);
  }
  if (const auto* op = node.as<vision::ConvertDepth>()) {
    return std::make_unique<ConvertDepthKernel>(isa, request, *op);
  }
  if (const auto* op = node.as<vision::Normalise>()) {
    return std::make_unique<NormaliseImageKernel>(isa, request, *op);
  }
  return nullptr;
}

}  // namespace sennit::cpu

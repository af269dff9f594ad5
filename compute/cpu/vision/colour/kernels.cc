#include "compute/cpu/vision/colour/microkernels.h"
#include "compute/cpu/vision/factories.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {
namespace {

using vision::ConvertColour;

// A block of pixels, by channel.
struct PlaneBlock {
  static constexpr size_t kPixels = 512;

  // `reversed` makes the first three blue, green and red.
  ChannelPlanes Writable(bool reversed = false) {
    return {samples[reversed ? 2 : 0], samples[1], samples[reversed ? 0 : 2], samples[3]};
  }
  ConstChannelPlanes Readable(bool reversed = false) const {
    return {samples[reversed ? 2 : 0], samples[1], samples[reversed ? 0 : 2], samples[3]};
  }

  alignas(64) uint8_t samples[vision::kMaxChannels][kPixels];
};

// Calls `body(line, first, count)` for blocks that cover `lines` lines of `length` pixels.
void ForPixelBlocks(ThreadPool& pool, size_t lines, size_t length, const auto& body) {
  constexpr size_t kPixels = PlaneBlock::kPixels;
  const size_t blocks = DivideUp(length, kPixels);
  ParallelRanges(pool, lines * blocks, std::min(length, kPixels), [&](Range range) {
    size_t line = range.begin / blocks;
    size_t first = range.begin % blocks * kPixels;
    for (size_t i = 0; i < range.size(); ++i) {
      body(line, first, std::min(kPixels, length - first));
      first += kPixels;
      if (first < length) continue;
      first = 0;
      ++line;
    }
  });
}

class ColourKernel : public IsaKernel {
 protected:
  ColourKernel(const Microkernels& isa, std::string_view method, const KernelRequest& request)
      : IsaKernel(isa, method), steps_(*isa.vision.colour), shape_(request.shape(0)) {}

  size_t pixel_count() const { return shape_.images * shape_.height * shape_.width; }

  const ColourMicrokernels& steps_;
  // Of input 0.
  vision::ImageShape shape_;
};

// Among RGB, BGR and grey.
class PackedColourKernel final : public ColourKernel {
 public:
  PackedColourKernel(const Microkernels& isa, const KernelRequest& request, const ConvertColour& op)
      : ColourKernel(isa, "colour", request), op_(op) {}

  absl::Status Run(const KernelArgs& args) const override {
    using enum ConvertColour::Format;
    ForPixelBlocks(args.pool, 1, pixel_count(), [&](size_t /*line*/, size_t first, size_t count) {
      const uint8_t* from = args.input<uint8_t>(0) + (first * shape_.channels);
      uint8_t* to = args.output<uint8_t>() + (first * ConvertColour::Channels(op_.target));
      if (op_.source == kGrey) return steps_.merge({from, from, from}, 3, count, to);
      PlaneBlock rgb;
      steps_.split(from, 3, count, rgb.Writable(op_.source == kBgr));
      if (op_.target == kGrey) return steps_.weigh(rgb.Readable(), count, vision::kToGrey, to);
      steps_.merge(rgb.Readable(op_.target == kBgr), 3, count, to);
    });
    return absl::OkStatus();
  }

 private:
  const ConvertColour& op_;
};

// From or to 4:2:0, a block of two rows at a time.
class YuvKernel final : public ColourKernel {
 public:
  YuvKernel(const Microkernels& isa, const KernelRequest& request, const ConvertColour& op)
      : ColourKernel(isa, "4:2:0", request),
        op_(op),
        row_pairs_(op.Height(shape_) / 2),
        output_elements_(vision::ImageShape(request.output_shape()).image_elements()),
        source_chroma_(op.source, 2 * row_pairs_ * shape_.width),
        target_chroma_(op.target, 2 * row_pairs_ * shape_.width) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t width = shape_.width;
    const auto convert = [&](size_t line, size_t first, size_t count) {
      const size_t image = line / row_pairs_;
      const size_t pair = line % row_pairs_;
      const Block block = {.from = args.input<uint8_t>(0) + (image * shape_.image_elements()),
                           .to = args.output<uint8_t>() + (image * output_elements_),
                           .rows = {(2 * pair * width) + first, (((2 * pair) + 1) * width) + first},
                           .chroma = ((pair * width) + first) / 2,
                           .count = count};
      if (!ConvertColour::IsYuv(op_.source)) return FromRgb(block);
      ConvertColour::Channels(op_.target) == 3 ? ToRgb(block) : Repack(block);
    };
    ForPixelBlocks(args.pool, shape_.images * row_pairs_, width, convert);
    return absl::OkStatus();
  }

 private:
  struct Block {
    // The start of the image.
    const uint8_t* from;
    uint8_t* to;
    // The index of each row's first pixel, and of the first chroma sample.
    std::array<size_t, 2> rows;
    size_t chroma;
    size_t count;
  };

  // U and V, which may lie in `spare`.
  ConstChannelPlanes ReadChroma(const Block& block, PlaneBlock& spare) const {
    const uint8_t* base = block.from + (block.chroma * source_chroma_.step);
    if (source_chroma_.step == 1) return {base + source_chroma_.u, base + source_chroma_.v};
    steps_.split(base + source_chroma_.u, 2, block.count / 2, spare.Writable());
    return spare.Readable();
  }

  void WriteChroma(const Block& block, ConstChannelPlanes uv) const {
    uint8_t* base = block.to + (block.chroma * target_chroma_.step);
    const size_t count = block.count / 2;
    if (target_chroma_.step == 2) return steps_.merge(uv, 2, count, base + target_chroma_.u);
    std::copy_n(uv[0], count, base + target_chroma_.u);
    std::copy_n(uv[1], count, base + target_chroma_.v);
  }

  void FromRgb(const Block& block) const {
    const bool reversed = op_.source == ConvertColour::Format::kBgr;
    PlaneBlock rgb;
    // The upper row comes last, to leave its planes for the chroma.
    for (const size_t row : {block.rows[1], block.rows[0]}) {
      steps_.split(block.from + (3 * row), 3, block.count, rgb.Writable(reversed));
      steps_.weigh(rgb.Readable(), block.count, vision::kToY, block.to + row);
    }
    const size_t half = block.count / 2;
    PlaneBlock even;
    for (size_t c = 0; c < 3; ++c) steps_.split(rgb.samples[c], 2, half, {even.samples[c]});
    PlaneBlock uv;
    steps_.weigh(even.Readable(), half, vision::kToU, uv.samples[0]);
    steps_.weigh(even.Readable(), half, vision::kToV, uv.samples[1]);
    WriteChroma(block, uv.Readable());
  }

  void ToRgb(const Block& block) const {
    PlaneBlock rgb;
    PlaneBlock doubled;
    const ConstChannelPlanes uv = ReadChroma(block, rgb);
    for (size_t c = 0; c < 2; ++c) {
      steps_.merge({uv[c], uv[c]}, 2, block.count / 2, doubled.samples[c]);
    }
    for (const size_t row : block.rows) {
      steps_.yuv_to_rgb({block.from + row, doubled.samples[0], doubled.samples[1]}, block.count,
                        rgb.Writable());
      steps_.merge(rgb.Readable(op_.target == ConvertColour::Format::kBgr), 3, block.count,
                   block.to + (3 * row));
    }
  }

  // To grey or the other 4:2:0 format.
  void Repack(const Block& block) const {
    for (const size_t row : block.rows) std::copy_n(block.from + row, block.count, block.to + row);
    PlaneBlock spare;
    if (ConvertColour::IsYuv(op_.target)) WriteChroma(block, ReadChroma(block, spare));
  }

  const ConvertColour& op_;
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
      PlaneBlock block;
      steps_.split(args.input<uint8_t>(0) + (((image * plane) + first) * channels), channels, count,
                   block.Writable());
      for (size_t c = 0; c < channels; ++c) {
        loop_(block.samples[c], count, rescalings_[c],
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

#include "graph/ops/vision/colour.h"

#include "compute/opencl/vision/families.h"

namespace sennit::opencl {
namespace {

using vision::ConvertColour;

ProgramSpec ColourProgram() {
  ProgramSpec program({"vision/colour.cl"});
  program.Define("COLOUR_BITS", vision::kColourBits);
  for (const DataType type :
       {DataType::kUint8, DataType::kUint16, DataType::kInt16, DataType::kInt32}) {
    program.Define(absl::StrFormat("DEPTH_%s", ToString(type)), static_cast<int64_t>(type));
  }
  return program;
}

void BuildConvertColour(KernelBuilder& builder, const ConvertColour& op,
                        const vision::ImageShape& shape) {
  constexpr int32_t kOne = 1 << vision::kColourBits;
  std::array<vision::ColourWeights, 3> weights = {
      {{kOne, 0, 0, 0}, {0, kOne, 0, 0}, {0, 0, kOne, 0}}};
  const bool from_yuv = ConvertColour::IsYuv(op.source);
  const bool decodes = from_yuv && ConvertColour::Channels(op.target) == 3;
  if (decodes) weights = {vision::kToRed, vision::kToGreen, vision::kToBlue};
  if (!from_yuv && ConvertColour::IsYuv(op.target)) {
    weights = {vision::kToY, vision::kToU, vision::kToV};
  }
  if (!from_yuv && op.target == ConvertColour::Format::kGrey) weights[0] = vision::kToGrey;
  const int64_t pixels = shape.images * op.Height(shape) * shape.width;
  builder.LaunchEach(
      ColourProgram(), "convert_colour", pixels,
      {Input{0}, Output{}, pixels, op.Height(shape), shape.width, static_cast<int>(op.source),
       static_cast<int>(op.target), decodes, Argument::Bits(weights[0]), Argument::Bits(weights[1]),
       Argument::Bits(weights[2])});
}

void BuildColour(KernelBuilder& builder, const KernelRequest& request) {
  const Node& node = request.node;
  const vision::ImageShape shape(request.shape(0));
  const int64_t pixels = shape.images * shape.height * shape.width;
  if (const auto* op = node.as<ConvertColour>()) return BuildConvertColour(builder, *op, shape);
  if (const auto* op = node.as<vision::ExtractChannel>()) {
    return builder.LaunchEach(ColourProgram(), "extract_channel", pixels,
                              {Input{0}, Output{}, pixels, shape.channels, op->channel});
  }
  if (const auto* op = node.as<vision::ConvertDepth>()) {
    const int64_t count = pixels * shape.channels;
    return builder.LaunchEach(
        ColourProgram(), "convert_depth", count,
        {Input{0}, Output{}, count, static_cast<int>(request.type(0)), static_cast<int>(op->type),
         op->rescaling.scale, op->rescaling.offset});
  }
  if (const auto* op = node.as<vision::Normalise>()) {
    std::vector<vision::Rescaling> rescalings;
    for (int64_t c = 0; c < shape.channels; ++c) rescalings.push_back(op->RescalingOf(c));
    return builder.LaunchEach(
        ColourProgram(), "normalise", pixels,
        {Input{0}, Output{}, builder.Upload(std::as_bytes(std::span(rescalings))), pixels,
         shape.height * shape.width, shape.channels});
  }
  const size_t last = request.inputs.size() - 1;
  builder.LaunchEach(ColourProgram(), "combine_channels", pixels,
                     {Input{0}, Input{1}, Input{std::min<size_t>(2, last)}, Input{last}, Output{},
                      pixels, last + 1});
}

bool SupportsColour(const Graph& /*graph*/, const Node& node) {
  return node.as<ConvertColour>() != nullptr || node.as<vision::ExtractChannel>() != nullptr ||
         node.as<vision::CombineChannels>() != nullptr ||
         node.as<vision::ConvertDepth>() != nullptr || node.as<vision::Normalise>() != nullptr;
}

void ProposeColour(const KernelRequest& request, const DeviceInfo& /*device*/,
                   Candidates& candidates) {
  if (!SupportsColour(request.graph, request.node)) return;
  candidates.push_back({"colour", [&](KernelBuilder& builder) { BuildColour(builder, request); }});
}

}  // namespace

const Family kColourFamily = {SupportsColour, ProposeColour};

}  // namespace sennit::opencl

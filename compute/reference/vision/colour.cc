#include "graph/ops/vision/colour.h"

#include <array>
#include <cmath>

#include "compute/reference/vision/families.h"
#include "compute/reference/vision/image_view.h"

namespace sennit::reference {
namespace {

using vision::ConvertColour;
using ColourTriple = std::array<int, 3>;

int WeighColour(const vision::ColourWeights& weights, const ColourTriple& x) {
  const int sum = (weights.first * x[0]) + (weights.second * x[1]) + (weights.third * x[2]);
  return std::clamp((sum + weights.offset) >> vision::kColourBits, 0, 255);
}

// One image in any format. A pixel is R, G and B, or in a 4:2:0 frame Y, U and V.
struct ColourPicture {
  // Pixels of grey or 4:2:0 share samples.
  std::array<uint8_t*, 3> Samples(int64_t y, int64_t x) const {
    uint8_t* first = bytes + (((y * width) + x) * ConvertColour::Channels(format));
    if (format == ConvertColour::Format::kRgb) return {first, first + 1, first + 2};
    if (format == ConvertColour::Format::kBgr) return {first + 2, first + 1, first};
    if (format == ConvertColour::Format::kGrey) return {first, first, first};
    const ConvertColour::Chroma chroma(format, height * width);
    const int64_t offset = ((y / 2 * (width / 2)) + (x / 2)) * chroma.step;
    return {first, bytes + chroma.u + offset, bytes + chroma.v + offset};
  }

  ConvertColour::Format format;
  uint8_t* bytes;
  int64_t height;
  int64_t width;
};

ColourTriple ConvertPixel(const ConvertColour& op, const ColourTriple& pixel) {
  const bool from_yuv = ConvertColour::IsYuv(op.source);
  if (op.target == ConvertColour::Format::kGrey) {
    const int grey = from_yuv ? pixel[0] : WeighColour(vision::kToGrey, pixel);
    return {grey, grey, grey};
  }
  if (from_yuv == ConvertColour::IsYuv(op.target)) return pixel;
  if (!from_yuv) {
    return {WeighColour(vision::kToY, pixel), WeighColour(vision::kToU, pixel),
            WeighColour(vision::kToV, pixel)};
  }
  const ColourTriple centred = {std::max(pixel[0] - 16, 0), pixel[1] - 128, pixel[2] - 128};
  return {WeighColour(vision::kToRed, centred), WeighColour(vision::kToGreen, centred),
          WeighColour(vision::kToBlue, centred)};
}

absl::Status RunConvertColour(const ConvertColour& op, const Call& call) {
  const ImageView<uint8_t> input(call.inputs[0]);
  const ImageView<uint8_t> output(call.outputs[0]);
  const int64_t height = op.Height(input);
  for (int64_t image = 0; image < input.images; ++image) {
    const ColourPicture from = {op.source, &input.at(image, 0, 0, 0), height, input.width};
    const ColourPicture to = {op.target, &output.at(image, 0, 0, 0), height, input.width};
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < input.width; ++x) {
        const auto source = from.Samples(y, x);
        const auto target = to.Samples(y, x);
        const ColourTriple pixel = ConvertPixel(op, {*source[0], *source[1], *source[2]});
        *target[0] = pixel[0];
        // Four pixels share the chroma of the top left one.
        if (ConvertColour::IsYuv(op.target) && (y % 2 == 1 || x % 2 == 1)) continue;
        *target[1] = pixel[1];
        *target[2] = pixel[2];
      }
    }
  }
  return absl::OkStatus();
}

absl::Status RunExtractChannel(const vision::ExtractChannel& op, const Call& call) {
  const ImageView<uint8_t> input(call.inputs[0]);
  ImageView<uint8_t>(call.outputs[0]).Fill([&](int64_t image, int64_t y, int64_t x, int64_t) {
    return input.at(image, y, x, op.channel);
  });
  return absl::OkStatus();
}

absl::Status RunCombineChannels(const vision::CombineChannels& /*op*/, const Call& call) {
  ImageView<uint8_t>(call.outputs[0]).Fill([&](int64_t image, int64_t y, int64_t x, int64_t c) {
    return ImageView<uint8_t>(call.inputs[c]).at(image, y, x, 0);
  });
  return absl::OkStatus();
}

absl::Status RunConvertDepth(const vision::ConvertDepth& op, const Call& call) {
  std::vector<float> elements = ToVector<float>(call.inputs[0]);
  for (float& element : elements) {
    element = std::fma(element, op.rescaling.scale, op.rescaling.offset);
    if (op.type != DataType::kFloat32) element = std::nearbyint(element);
  }
  Store(elements, call.outputs[0]);  // Saturates, and makes a NaN 0.
  return absl::OkStatus();
}

absl::Status RunNormalise(const vision::Normalise& op, const Call& call) {
  const ImageView<uint8_t> input(call.inputs[0]);
  ImageView<float>(call.outputs[0]).Fill([&](int64_t image, int64_t c, int64_t y, int64_t x) {
    return ((input.at(image, y, x, c) / 255.0) - op.Mean(c)) / op.Deviation(c);
  });
  return absl::OkStatus();
}

}  // namespace

void AddVisionColour(Implementations& implementations) {
  implementations.Add("ai.sennit.vision.ConvertColour", RunConvertColour);
  implementations.Add("ai.sennit.vision.ExtractChannel", RunExtractChannel);
  implementations.Add("ai.sennit.vision.CombineChannels", RunCombineChannels);
  implementations.Add("ai.sennit.vision.ConvertDepth", RunConvertDepth);
  implementations.Add("ai.sennit.vision.Normalise", RunNormalise);
}

}  // namespace sennit::reference

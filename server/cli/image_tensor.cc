#include "server/cli/image_tensor.h"

#include <algorithm>
#include <optional>

#include "compute/image/decode.h"
#include "compute/reference/vision/scaling.h"
#include "graph/core/status.h"
#include "graph/io/image_layout.h"
#include "graph/ops/vision/decode.h"

namespace sennit::cli {
namespace {

// The luma of ITU-R BT.601.
Tensor ToGrey(const Tensor& rgb) {
  const vision::ImageShape shape(rgb.shape());
  std::vector<uint8_t> grey(shape.height * shape.width);
  const uint8_t* pixel = rgb.elements<uint8_t>().data();
  for (uint8_t& luma : grey) {
    luma = static_cast<uint8_t>((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000);
    pixel += shape.channels;
  }
  return Tensor::Of({1, shape.height, shape.width, 1}, grey);
}

float ForChannel(const std::vector<float>& values, int64_t channel, float fallback) {
  return values.empty() ? fallback : values[channel % values.size()];
}

absl::Status CheckNormalisation(const Normalisation& normalisation, DataType type,
                                int64_t channels) {
  for (const int64_t count :
       {std::ssize(normalisation.mean), std::ssize(normalisation.deviation)}) {
    if (count > 0 && type == DataType::kUint8) {
      return Invalid("--mean and --deviation do not apply to UINT8");
    }
    if (count > 1 && count != channels) {
      return Invalid(
          "--mean and --deviation take one number, or one for each of %d channel(s), not %d",
          channels, count);
    }
  }
  if (std::count(normalisation.deviation.begin(), normalisation.deviation.end(), 0.0F) > 0) {
    return Invalid("--deviation cannot be 0");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> ReadImage(const std::filesystem::path& path) {
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> file, Buffer::MapFile(path));
  absl::StatusOr<Tensor> rgb =
      image::Decode({reinterpret_cast<const char*>(file->bytes().data()), file->bytes().size()},
                    vision::DecodeImage::kDefaultMaxPixels);
  if (!rgb.ok()) return WithContext(rgb.status(), path.string());
  return rgb;
}

absl::StatusOr<Tensor> ImageToTensor(const Tensor& rgb, const TensorSpec& spec,
                                     const Normalisation& normalisation) {
  const auto layout = spec.dims ? vision::ImageLayout::Guess(*spec.dims) : std::nullopt;
  if (!layout || Conflict(layout->extent('N'), 1) ||
      !(kFloatTypes.contains(spec.type) || spec.type == DataType::kUint8)) {
    return Invalid("%s %s is not one grey or RGB image of floats or UINT8; use a .npy file",
                   ToString(spec.type), spec.dims ? ToString(*spec.dims) : "of unknown rank");
  }
  const auto extent = [&](char axis) -> int64_t {
    if (const Dim dim = layout->extent(axis); dim.is_number()) return dim.number();
    if (axis == 'H') return rgb.shape()[vision::kHeight];
    return axis == 'W' ? rgb.shape()[vision::kWidth] : 1;
  };
  const int64_t channels = extent('C');
  SENNIT_RETURN_IF_ERROR(CheckNormalisation(normalisation, spec.type, channels));
  Shape shape;
  for (const char axis : layout->axes) shape.push_back(extent(axis));
  SENNIT_ASSIGN_OR_RETURN(const Tensor floats, Tensor::Allocate(DataType::kFloat32, shape));

  const vision::Framing stretch{vision::Framing::Kind::kStretch,
                                vision::Interpolation::kAntialiased, extent('H'), extent('W')};
  SENNIT_ASSIGN_OR_RETURN(
      const Tensor scaled,
      Tensor::Allocate(DataType::kUint8, {1, stretch.height, stretch.width, channels}));
  SENNIT_RETURN_IF_ERROR(
      reference::FrameImages(stretch, channels == 1 ? ToGrey(rgb) : rgb, scaled));

  const int64_t pixels = stretch.height * stretch.width;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const float mean = ForChannel(normalisation.mean, channel, 0);
    const float deviation = ForChannel(normalisation.deviation, channel, 1);
    for (int64_t i = 0; i < pixels; ++i) {
      const float value = scaled.elements<uint8_t>()[i * channels + channel];
      const int64_t at =
          layout->axes.ends_with('C') ? i * channels + channel : channel * pixels + i;
      floats.elements<float>()[at] =
          spec.type == DataType::kUint8 ? value : (value / 255 - mean) / deviation;
    }
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(spec.type, shape));
  ConvertElements(floats, tensor);
  return tensor;
}

}  // namespace sennit::cli

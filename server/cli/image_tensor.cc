#include "server/cli/image_tensor.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/core/status.h"

namespace sennit::cli {
namespace {

// The meaning of each axis, such as "NCHW". Earlier entries win.
std::optional<std::string_view> GuessLayout(const Dims& dims) {
  for (const std::string_view layout : {"NCHW", "NHWC", "CHW", "HWC", "NHW", "HW"}) {
    // With a free axis, two axes are a batch of vectors.
    if (layout == "HW" && !std::ranges::all_of(dims, &Dim::is_number)) break;
    const auto fits = [&](char axis, Dim dim) {
      if (axis == 'C') return dim == 1 || dim == 3;
      return axis == 'N' ? !Conflict(dim, 1) : !dim.is_number() || dim.number() > 1;
    };
    if (std::equal(layout.begin(), layout.end(), dims.begin(), dims.end(), fits)) return layout;
  }
  return std::nullopt;
}

// One colour channel, or with `channels` 1 the luma of ITU-R BT.601.
std::vector<float> ExtractPlane(const Image& image, int64_t channel, int64_t channels) {
  std::vector<float> plane(image.height * image.width);
  for (size_t i = 0; i < plane.size(); ++i) {
    const uint8_t* rgb = &image.pixels[i * Image::kChannels];
    plane[i] = channels == 1 ? static_cast<float>(299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2]) / 1000
                             : static_cast<float>(rgb[channel]);
  }
  return plane;
}

// Resamples rows of `from` values to `to` values, and transposes, so two calls resize a plane. The
// filter is a triangle that widens when shrinking, as in Pillow's and torchvision's bilinear mode.
std::vector<float> ResampleAndTranspose(const std::vector<float>& plane, int64_t from, int64_t to) {
  const int64_t rows = std::ssize(plane) / from;
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double radius = std::max(scale, 1.0);
  std::vector<float> result(rows * to);
  for (int64_t x = 0; x < to; ++x) {
    const double centre = (static_cast<double>(x) + 0.5) * scale - 0.5;
    const int64_t first = std::max<int64_t>(0, std::llround(std::ceil(centre - radius)));
    const int64_t last = std::min<int64_t>(from - 1, std::llround(std::floor(centre + radius)));
    for (int64_t row = 0; row < rows; ++row) {
      double sum = 0;
      double total_weight = 0;
      for (int64_t i = first; i <= last; ++i) {
        const double weight = 1 - std::abs(static_cast<double>(i) - centre) / radius;
        sum += weight * plane[row * from + i];
        total_weight += weight;
      }
      result[x * rows + row] = static_cast<float>(sum / total_weight);
    }
  }
  return result;
}

float ForChannel(const std::vector<float>& values, int64_t channel, float fallback) {
  return values.empty() ? fallback : values[channel % values.size()];
}

absl::Status CheckNormalisation(const Normalisation& normalisation, DataType type,
                                int64_t channels) {
  for (const int64_t count :
       {std::ssize(normalisation.mean), std::ssize(normalisation.deviation)}) {
    if (count > 0 && type == DataType::kUint8) {
      return Invalid("--mean and --std do not apply to UINT8");
    }
    if (count > 1 && count != channels) {
      return Invalid("--mean and --std take one number, or one for each of %d channel(s), not %d",
                     channels, count);
    }
  }
  if (std::count(normalisation.deviation.begin(), normalisation.deviation.end(), 0.0F) > 0) {
    return Invalid("--std cannot be 0");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> ImageToTensor(const Image& image, const TensorSpec& spec,
                                     const Normalisation& normalisation) {
  const std::optional<std::string_view> layout = spec.dims ? GuessLayout(*spec.dims) : std::nullopt;
  if (!layout || !(kFloatTypes.contains(spec.type) || spec.type == DataType::kUint8)) {
    return Invalid("%s %s is not one grey or RGB image of floats or UINT8; use a .npy file",
                   ToString(spec.type), spec.dims ? ToString(*spec.dims) : "of unknown rank");
  }
  const auto extent = [&](char axis) -> int64_t {
    const size_t index = layout->find(axis);
    if (index != layout->npos && (*spec.dims)[index].is_number()) {
      return (*spec.dims)[index].number();
    }
    if (axis == 'H') return image.height;
    return axis == 'W' ? image.width : 1;
  };
  const int64_t channels = extent('C');
  SENNIT_RETURN_IF_ERROR(CheckNormalisation(normalisation, spec.type, channels));
  Shape shape;
  for (const char axis : *layout) shape.push_back(extent(axis));
  SENNIT_ASSIGN_OR_RETURN(const Tensor floats, Tensor::Allocate(DataType::kFloat32, shape));

  for (int64_t channel = 0; channel < channels; ++channel) {
    std::vector<float> plane = ExtractPlane(image, channel, channels);
    plane = ResampleAndTranspose(plane, image.width, extent('W'));
    plane = ResampleAndTranspose(plane, image.height, extent('H'));
    const float mean = ForChannel(normalisation.mean, channel, 0);
    const float deviation = ForChannel(normalisation.deviation, channel, 1);
    for (size_t i = 0; i < plane.size(); ++i) {
      const size_t at =
          layout->ends_with('C') ? i * channels + channel : channel * plane.size() + i;
      floats.elements<float>()[at] = spec.type == DataType::kUint8
                                         ? std::round(plane[i])
                                         : (plane[i] / 255 - mean) / deviation;
    }
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(spec.type, shape));
  ConvertElements(floats, tensor);
  return tensor;
}

}  // namespace sennit::cli

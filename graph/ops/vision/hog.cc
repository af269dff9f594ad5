#include "graph/ops/vision/hog.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "graph/ops/axes.h"
#include "graph/ops/vision/float_attributes.h"

namespace sennit::vision {
namespace {

constexpr int64_t kMaxHogWindow = 1024;
constexpr int64_t kMaxHogBlock = 128;
constexpr int64_t kMaxHogCells = 4;
constexpr int64_t kMaxHogLength = 1 << 16;
constexpr size_t kMaxHogLevels = 64;
// How many blocks may cover a pixel, along each axis.
constexpr int64_t kMaxHogOverlap = 16;

}  // namespace

std::vector<HogTap> HogTaps(int64_t from, int64_t to) {
  std::vector<HogTap> taps(to);
  for (int64_t i = 0; i < to; ++i) {
    const int64_t position = std::lrint(static_cast<double>(((((2 * i) + 1) * from) - to) * 128) /
                                        static_cast<double>(to));
    const int64_t first = std::min(position / 256, from - 2);
    taps[i] = {static_cast<int32_t>(first), static_cast<int32_t>(position - (first * 256))};
  }
  return taps;
}

Hog::Hog(AttributeReader& attributes)
    : window_height(ReadInt(attributes, "window_height", 2, kMaxHogWindow, 128)),
      window_width(ReadInt(attributes, "window_width", 2, kMaxHogWindow, 64)),
      cell_size(ReadInt(attributes, "cell_size", 2, kMaxHogBlock / 2, 8)),
      block_size(ReadInt(attributes, "block_size", 2, kMaxHogBlock, 2 * cell_size)),
      block_stride(ReadInt(attributes, "block_stride", 1, kMaxHogBlock, cell_size)),
      window_stride(ReadInt(attributes, "window_stride", 1, kMaxHogWindow, cell_size)),
      bins(ReadInt(attributes, "bins", 2, kMaxBins, 9)),
      gamma(attributes.Flag("gamma", true)) {
  attributes.Fail(CheckGeometry());
}

absl::Status Hog::CheckGeometry() const {
  if (block_size % cell_size != 0 || cells() > kMaxHogCells) {
    return Invalid("expected 'block_size' to be 1 to %d cells of %d, got %d", kMaxHogCells,
                   cell_size, block_size);
  }
  for (const int64_t extent : {window_height, window_width}) {
    if (extent < block_size || (extent - block_size) % block_stride != 0) {
      return Invalid("blocks of %d at a stride of %d do not fill a window of %dx%d", block_size,
                     block_stride, window_height, window_width);
    }
  }
  if (grid_step() * kMaxHogOverlap < block_size) {
    return Invalid(
        "expected 'window_stride' and 'block_stride' to share a factor of at least 1/%d of "
        "'block_size', got %d and %d",
        kMaxHogOverlap, window_stride, block_stride);
  }
  if (length() > kMaxHogLength) {
    return Invalid("expected a descriptor of %d numbers at most, got %d", kMaxHogLength, length());
  }
  return absl::OkStatus();
}

int64_t Hog::grid_step() const { return std::gcd(window_stride, block_stride); }

std::vector<float> Hog::CellWeights() const {
  const auto size = static_cast<double>(block_size);
  std::vector<float> weights;
  for (int cell = 0; cell < cells(); ++cell) {
    for (int offset = 0; offset < block_size; ++offset) {
      const double deviations = (offset - (size / 2)) / (size / 4);
      const double cells_off = ((offset + 0.5) / static_cast<double>(cell_size)) - (cell + 0.5);
      weights.push_back(static_cast<float>(std::exp(-deviations * deviations / 2) *
                                           std::max(1 - std::abs(cells_off), 0.0)));
    }
  }
  return weights;
}

std::vector<HogLevel> Hog::Levels(int64_t height, int64_t width) const {
  const auto blocks = [&](int64_t windows, int64_t window) {
    return ((((windows - 1) * window_stride) + window - block_size) / grid_step()) + 1;
  };
  std::vector<HogLevel> levels;
  HogLevel level = {.scale = 1};
  while (levels.size() < (scale_step > 1 ? kMaxHogLevels : 1)) {
    level.height = std::lrint(static_cast<double>(height) / level.scale);
    level.width = std::lrint(static_cast<double>(width) / level.scale);
    if (level.height < window_height || level.width < window_width) break;
    level.rows = ((level.height - window_height) / window_stride) + 1;
    level.columns = ((level.width - window_width) / window_stride) + 1;
    level.grid_rows = blocks(level.rows, window_height);
    level.grid_columns = blocks(level.columns, window_width);
    levels.push_back(level);
    level.first_window += level.windows();
    level.scale *= scale_step;
  }
  return levels;
}

double Hog::GridFlops(const Dims& image, int64_t per_window) const {
  int64_t flops = 0;
  for (const HogLevel& level : Levels(image[kHeight].number(), image[kWidth].number())) {
    flops += (level.height * level.width * 40) + (level.windows() * per_window) +
             (level.grid_rows * level.grid_columns * block_size * block_size * 8);
  }
  return static_cast<double>(image[kImages].number()) * static_cast<double>(flops);
}

absl::Status HogDescriptor::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  const Dims& image = context.dims(0);
  const Dim spare_rows = image[kHeight] - window_height;
  const Dim spare_columns = image[kWidth] - window_width;
  for (const Dim spare : {spare_rows, spare_columns}) {
    if (spare.is_number() && spare.number() < 0) {
      return Invalid("expected images no smaller than the window of %dx%d, got %s", window_height,
                     window_width, ToString(image));
    }
  }
  context.SetDims(0, {image[kImages], (spare_rows / window_stride) + 1,
                      (spare_columns / window_stride) + 1, length()});
  return absl::OkStatus();
}

double HogDescriptor::Flops(const ShapeContext& context) const {
  return GridFlops(context.dims(0), length());
}

HogDetect::HogDetect(DetectorStage stage, AttributeReader& attributes)
    : Hog(attributes),
      stage(stage),
      threshold(ReadBoundedFloat(attributes, "threshold", std::numeric_limits<float>::lowest(),
                                 std::numeric_limits<float>::max(), 0)),
      min_neighbours(ReadInt(attributes, "min_neighbours", 0, kMaxHits, 2)),
      max_detections(ReadInt(attributes, "max_detections", 1, kMaxHits, 100)) {
  scale_step = ReadBoundedFloat(attributes, "scale_step", 1, 4, 1.05F);
}

absl::Status HogDetect::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, image_input()));
  const Dims& image = context.dims(image_input());
  Dims scores = {image[kImages], Dim()};
  if (image[kHeight].is_number() && image[kWidth].is_number()) {
    scores[1] = CountWindows(Levels(image[kHeight].number(), image[kWidth].number()));
  }
  if (stage == DetectorStage::kSelection) {
    SENNIT_RETURN_IF_ERROR(ops::CheckDims("scores", context, 0, scores));
  } else if (const Dims& weights = context.dims(1);
             weights.size() != 1 ||
             (Conflict(weights[0], length()) && Conflict(weights[0], length() + 1))) {
    return Invalid("expected weights of shape [%d], or [%d] with a bias, got %s", length(),
                   length() + 1, ToString(weights));
  }
  if (stage == DetectorStage::kScoring) {
    context.SetDims(0, scores);
    return absl::OkStatus();
  }
  context.SetDims(0, {image[kImages], max_detections, 4});
  context.SetDims(1, {image[kImages], max_detections});
  context.SetDims(2, {image[kImages]});
  return absl::OkStatus();
}

double HogDetect::Flops(const ShapeContext& context) const {
  return stage == DetectorStage::kSelection ? ops::Volume(context.dims(0))
                                            : GridFlops(context.dims(0), 2 * length());
}

}  // namespace sennit::vision

// Box coordinates stay in single precision: they decide counts and comparisons, which must come out
// as they do in other runtimes.
#include "graph/ops/detection.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

using ops::NonMaxSuppression;
using ops::RoiAlign;

// In input elements. Bounds the time that a wild box takes.
constexpr float kMaxBinExtent = 1 << 16;

absl::Status CheckBoxImage(int64_t box, int64_t image, int64_t batch) {
  if (image >= 0 && image < batch) return absl::OkStatus();
  return Invalid("expected box %d to have a batch index in [0, %d), got %d", box, batch, image);
}

// One axis of a RoiAlign bin.
struct BinSamples {
  struct Corner {
    int64_t index;
    double weight;
  };

  // Includes the samples outside the input, which are 0.
  int64_t count = 0;
  // Two for each sample inside the input.
  std::vector<Corner> corners;
};

absl::StatusOr<std::vector<BinSamples>> SampleBins(const RoiAlign& op, float from, float to,
                                                   int64_t bin_count, int64_t extent) {
  const float shift = op.half_pixel ? 0.5F : 0;
  const float start = (from * op.spatial_scale) - shift;
  const float length = (to * op.spatial_scale) - shift - start;
  std::vector<BinSamples> bins(bin_count);
  if (!std::isfinite(length) || extent == 0) return bins;
  const float size =
      (op.half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(bin_count);
  const float count =
      op.sampling_ratio > 0 ? static_cast<float>(op.sampling_ratio) : std::ceil(size);
  if (count > kMaxBinExtent) {
    return Invalid("expected bins that span %g elements at most, got %g", kMaxBinExtent, size);
  }
  for (int64_t b = 0; b < bin_count; ++b) {
    bins[b].count = static_cast<int64_t>(std::max(count, 0.0F));
    for (int64_t i = 0; i < bins[b].count; ++i) {
      const float at =
          start + (static_cast<float>(b) * size) + ((static_cast<float>(i) + 0.5F) * size / count);
      if (const bool inside = at >= -1 && at <= static_cast<float>(extent); !inside) continue;
      const double x = std::clamp<double>(at, 0, static_cast<double>(extent - 1));
      const auto low = static_cast<int64_t>(x);
      const double fraction = x - std::floor(x);
      bins[b].corners.push_back({low, 1 - fraction});
      bins[b].corners.push_back({std::min(low + 1, extent - 1), fraction});
    }
  }
  return bins;
}

double PoolBin(bool maximum, const double* plane, int64_t width, const BinSamples& rows,
               const BinSamples& columns) {
  const int64_t samples = rows.count * columns.count;
  if (samples == 0) return 0;
  const bool all_inside = std::ssize(rows.corners) * std::ssize(columns.corners) == 4 * samples;
  double result = maximum && all_inside ? Least<double>() : 0;
  for (const BinSamples::Corner& row : rows.corners) {
    for (const BinSamples::Corner& column : columns.corners) {
      const double term = row.weight * column.weight * plane[(row.index * width) + column.index];
      result = maximum ? Larger(result, term) : result + term;
    }
  }
  return maximum ? result : result / static_cast<double>(samples);
}

absl::Status RunRoiAlign(const RoiAlign& op, const Call& call) {
  const Shape& input = call.inputs[RoiAlign::kInput].shape();
  const std::vector<double> x = ToVector<double>(call.inputs[RoiAlign::kInput]);
  const Floats boxes = ToVector<float>(call.inputs[RoiAlign::kBoxes]);
  const Ints images = ToVector<int64_t>(call.inputs[RoiAlign::kBatchIndices]);
  std::vector<double> y;
  y.reserve(call.outputs[0].element_count());
  for (int64_t b = 0; b < std::ssize(images); ++b) {
    SENNIT_RETURN_IF_ERROR(CheckBoxImage(b, images[b], input[0]));
    const float* box = &boxes[4 * b];
    SENNIT_ASSIGN_OR_RETURN(const std::vector<BinSamples> rows,
                            SampleBins(op, box[1], box[3], op.output_height, input[2]));
    SENNIT_ASSIGN_OR_RETURN(const std::vector<BinSamples> columns,
                            SampleBins(op, box[0], box[2], op.output_width, input[3]));
    for (int64_t channel = 0; channel < input[1]; ++channel) {
      const double* plane = x.data() + (((images[b] * input[1]) + channel) * input[2] * input[3]);
      for (const BinSamples& row : rows) {
        for (const BinSamples& column : columns) {
          y.push_back(PoolBin(op.maximum, plane, input[3], row, column));
        }
      }
    }
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

// The half-open range of input coordinates in each MaxRoiPool bin along one axis.
using BinRange = std::array<int64_t, 2>;

std::vector<BinRange> BinRanges(float from, float to, int64_t bin_count, int64_t extent) {
  const float start = std::round(from);
  const float size = std::max(std::round(to) - start + 1, 1.0F) / static_cast<float>(bin_count);
  std::vector<BinRange> bins(bin_count);
  if (!std::isfinite(size) || !std::isfinite(start)) return bins;
  const auto clip = [&](double offset) {
    return static_cast<int64_t>(std::clamp(start + offset, 0.0, static_cast<double>(extent)));
  };
  for (int64_t b = 0; b < bin_count; ++b) {
    bins[b] = {clip(std::floor(static_cast<float>(b) * size)),
               clip(std::ceil(static_cast<float>(b + 1) * size))};
  }
  return bins;
}

double BinMaximum(const double* plane, int64_t width, BinRange rows, BinRange columns) {
  if (rows[0] >= rows[1] || columns[0] >= columns[1]) return 0;
  auto result = Least<double>();
  for (int64_t row = rows[0]; row < rows[1]; ++row) {
    for (int64_t column = columns[0]; column < columns[1]; ++column) {
      result = Larger(result, plane[(row * width) + column]);
    }
  }
  return result;
}

absl::Status RunMaxRoiPool(const ops::MaxRoiPool& op, const Call& call) {
  const Shape& input = call.inputs[0].shape();
  const std::vector<double> x = ToVector<double>(call.inputs[0]);
  const Ints whole_boxes = ToVector<int64_t>(call.inputs[1]);
  Floats boxes = ToVector<float>(call.inputs[1]);
  for (float& coordinate : boxes) coordinate *= op.spatial_scale;
  std::vector<double> y;
  y.reserve(call.outputs[0].element_count());
  for (int64_t b = 0; b < call.inputs[1].shape()[0]; ++b) {
    const int64_t image = whole_boxes[5 * b];
    SENNIT_RETURN_IF_ERROR(CheckBoxImage(b, image, input[0]));
    const float* box = &boxes[(5 * b) + 1];
    const std::vector<BinRange> rows = BinRanges(box[1], box[3], op.pooled_shape[0], input[2]);
    const std::vector<BinRange> columns = BinRanges(box[0], box[2], op.pooled_shape[1], input[3]);
    for (int64_t channel = 0; channel < input[1]; ++channel) {
      const double* plane = x.data() + (((image * input[1]) + channel) * input[2] * input[3]);
      for (const BinRange row : rows) {
        for (const BinRange column : columns) y.push_back(BinMaximum(plane, input[3], row, column));
      }
    }
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

struct DetectedBox {
  DetectedBox(const float* numbers, bool centred) {
    for (size_t axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      low[axis] = centred ? a - (b / 2) : Smaller(a, b);
      high[axis] = centred ? a + (b / 2) : Larger(a, b);
    }
    area = (high[0] - low[0]) * (high[1] - low[1]);
  }

  float IntersectionOverUnion(const DetectedBox& other) const {
    float shared = 1;
    for (size_t axis = 0; axis < 2; ++axis) {
      const float side =
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
      if (side <= 0) return 0;
      shared *= side;
    }
    return shared / (area + other.area - shared);
  }

  std::array<float, 2> low{};
  std::array<float, 2> high{};
  float area = 0;
};

struct SuppressionLimits {
  int64_t max_count = 0;
  float iou = 0;
  std::optional<float> score;
};

// The boxes kept for one class, best first.
Ints SelectBoxes(std::span<const DetectedBox> boxes, const float* scores,
                 const SuppressionLimits& limits) {
  Ints candidates;
  for (int64_t i = 0; i < std::ssize(boxes); ++i) {
    if (limits.score ? scores[i] > *limits.score : !std::isnan(scores[i])) candidates.push_back(i);
  }
  // The highest score first, and among equals the lowest index.
  std::ranges::sort(candidates, {}, [&](int64_t box) { return std::pair(-scores[box], box); });
  Ints kept;
  for (const int64_t candidate : candidates) {
    if (std::ssize(kept) >= limits.max_count) break;
    const auto suppresses = [&](int64_t better) {
      return boxes[better].IntersectionOverUnion(boxes[candidate]) > limits.iou;
    };
    if (std::ranges::none_of(kept, suppresses)) kept.push_back(candidate);
  }
  return kept;
}

absl::StatusOr<SuppressionLimits> ReadSuppressionLimits(const Call& call) {
  using enum NonMaxSuppression::Input;
  SuppressionLimits limits;
  if (call.has(kMaxPerClass)) limits.max_count = ToVector<int64_t>(call.inputs[kMaxPerClass])[0];
  if (call.has(kIouThreshold)) limits.iou = ToVector<float>(call.inputs[kIouThreshold])[0];
  if (call.has(kScoreThreshold)) limits.score = ToVector<float>(call.inputs[kScoreThreshold])[0];
  if (limits.iou >= 0 && limits.iou <= 1) return limits;
  return Invalid("expected 'iou_threshold' in [0, 1], got %g", limits.iou);
}

absl::Status RunNonMaxSuppression(const NonMaxSuppression& op, const Call& call) {
  SENNIT_ASSIGN_OR_RETURN(const SuppressionLimits limits, ReadSuppressionLimits(call));
  const Shape& shape = call.inputs[NonMaxSuppression::kScores].shape();
  const Floats scores = ToVector<float>(call.inputs[NonMaxSuppression::kScores]);
  const Floats numbers = ToVector<float>(call.inputs[NonMaxSuppression::kBoxes]);
  std::vector<DetectedBox> boxes;
  for (size_t i = 0; i < numbers.size(); i += 4) boxes.emplace_back(&numbers[i], op.centred_boxes);
  Ints rows;
  for (int64_t start = 0; start < std::ssize(scores); start += shape[2]) {
    const int64_t image = start / shape[2] / shape[1];
    const int64_t label = start / shape[2] % shape[1];
    const auto image_boxes = std::span(boxes).subspan(image * shape[2], shape[2]);
    for (const int64_t box : SelectBoxes(image_boxes, &scores[start], limits)) {
      rows.insert(rows.end(), {image, label, box});
    }
  }
  SENNIT_ASSIGN_OR_RETURN(call.outputs[0],
                          call.allocate(DataType::kInt64, {std::ssize(rows) / 3, 3}));
  Store(rows, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddDetection(Implementations& implementations) {
  implementations.Add("RoiAlign", RunRoiAlign);
  implementations.Add("MaxRoiPool", RunMaxRoiPool);
  implementations.Add("NonMaxSuppression", RunNonMaxSuppression);
}

}  // namespace sennit::reference

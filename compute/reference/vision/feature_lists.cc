#include "compute/reference/vision/feature_lists.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace sennit::reference {
namespace {

// Marks the pixels that are nearer than `distance` to (x, y).
void MarkDisc(const vision::ImageShape& shape, int64_t y, int64_t x, double distance,
              uint8_t* crowded) {
  const auto most_squared = static_cast<int64_t>(std::ceil(distance * distance)) - 1;
  const auto reach = [&](int64_t rows) {
    return static_cast<int64_t>(std::sqrt(most_squared - (rows * rows)));
  };
  const int64_t last_row = std::min(y + reach(0), shape.height - 1);
  for (int64_t row = std::max<int64_t>(y - reach(0), 0); row <= last_row; ++row) {
    const int64_t columns = reach(row - y);
    uint8_t* line = crowded + (row * shape.width);
    std::fill(line + std::max<int64_t>(x - columns, 0),
              line + std::min(x + columns + 1, shape.width), 1);
  }
}

// The share of a box's size by which the edges of others in its group may differ.
constexpr double kGroupSlack = 0.2;

Detection WindowDetection(const vision::HogDetect& op, std::span<const vision::HogLevel> levels,
                          int64_t window, float score) {
  const vision::HogLevel& level =
      *(std::ranges::upper_bound(levels, window, {}, &vision::HogLevel::first_window) - 1);
  const auto scaled = [&](int64_t extent) {
    return static_cast<int32_t>(std::lrint(static_cast<double>(extent) * level.scale));
  };
  const int64_t place = window - level.first_window;
  return {{scaled(place % level.columns * op.window_stride),
           scaled(place / level.columns * op.window_stride), scaled(op.window_width),
           scaled(op.window_height)},
          score,
          1};
}

bool AreAlike(const Detection& a, const Detection& b) {
  const double slack =
      kGroupSlack * (std::min(a.box[2], b.box[2]) + std::min(a.box[3], b.box[3])) / 2;
  return std::ranges::all_of(std::array{0, 1}, [&](int axis) {
    const int32_t start = a.box[axis] - b.box[axis];
    return std::abs(start) <= slack && std::abs(start + a.box[axis + 2] - b.box[axis + 2]) <= slack;
  });
}

// Whether a group lies within another that has more to show for it.
bool IsOvershadowed(const Detection& inner, const Detection& outer) {
  if (&inner == &outer || (inner.members >= 3 && outer.members <= inner.members)) return false;
  return std::ranges::all_of(std::array{0, 1}, [&](int axis) {
    const int64_t slack = std::lrint(outer.box[axis + 2] * kGroupSlack);
    const int32_t start = inner.box[axis] - outer.box[axis];
    return start >= -slack && start + inner.box[axis + 2] <= outer.box[axis + 2] + slack;
  });
}

// Replaces windows, strongest first, by the means of their groups, in the same order. A group is
// all that a chain of like windows links.
std::span<Detection> GroupWindows(std::span<Detection> windows, int64_t min_neighbours) {
  auto kept = windows.begin();
  for (auto first = windows.begin(); first != windows.end();) {
    std::iter_swap(first, std::ranges::max_element(first, windows.end(), {}, &Detection::score));
    Detection group = {.score = first->score};
    for (auto end = first + 1; first != end; ++first, ++group.members) {
      end = std::partition(end, windows.end(),
                           [&](const Detection& other) { return AreAlike(*first, other); });
      std::ranges::transform(group.box, first->box, group.box.begin(), std::plus());
    }
    if (group.members <= min_neighbours) continue;
    for (int32_t& sum : group.box)
      sum = static_cast<int32_t>(std::lrint(sum * (1.0 / group.members)));
    *kept++ = group;
  }
  return {windows.begin(), kept};
}

}  // namespace

void ListCorners(const vision::Corners& op, const vision::ImageShape& shape,
                 std::span<uint64_t> keys, uint8_t* crowded, int64_t image,
                 const FeatureLists<float>& lists) {
  float* points = lists.places + (image * op.max_corners * 2);
  float* scores = lists.scores + (image * op.max_corners);
  std::fill_n(points, op.max_corners * 2, vision::kNoPoint);
  std::fill_n(scores, op.max_corners, 0.0F);
  const auto* harris = dynamic_cast<const vision::HarrisCorners*>(&op);
  const bool spaced = harris != nullptr && harris->min_distance > 1;
  if (spaced) std::fill_n(crowded, shape.image_elements(), 0);

  int64_t count = 0;
  auto sorted = keys.begin();
  for (auto key = keys.begin(); key != keys.end() && count < op.max_corners; ++key) {
    if (key == sorted) {  // Most keys are never reached, so they are sorted in growing runs.
      sorted += std::min<int64_t>(op.max_corners + (key - keys.begin()), keys.end() - key);
      std::nth_element(key, sorted, keys.end(), std::greater());
      std::sort(key, sorted, std::greater());
    }
    const auto y = static_cast<uint16_t>(*key >> 16);
    const auto x = static_cast<uint16_t>(*key);
    if (spaced) {
      if (crowded[(y * shape.width) + x] != 0) continue;
      MarkDisc(shape, y, x, harris->min_distance, crowded);
    }
    points[2 * count] = x;
    points[(2 * count) + 1] = y;
    scores[count++] = std::bit_cast<float>(static_cast<uint32_t>(*key >> 32));
  }
  lists.counts[image] = static_cast<int32_t>(count);
}

void ListDetections(const vision::HogDetect& op, std::span<const vision::HogLevel> levels,
                    std::span<const float> scores, int64_t* hits, Detection* groups, int64_t image,
                    const FeatureLists<int32_t>& lists) {
  int32_t* boxes = lists.places + (image * op.max_detections * 4);
  float* listed_scores = lists.scores + (image * op.max_detections);
  std::fill_n(boxes, op.max_detections * 4, 0);
  std::fill_n(listed_scores, op.max_detections, 0.0F);

  int64_t hit_count = 0;
  for (int64_t window = 0; window < std::ssize(scores); ++window) {
    if (scores[window] >= op.threshold) hits[hit_count++] = window;
  }
  std::span found(groups, std::min(hit_count, vision::HogDetect::kMaxHits));
  std::partial_sort(hits, hits + found.size(), hits + hit_count, [&](int64_t a, int64_t b) {
    return std::pair(scores[a], b) > std::pair(scores[b], a);
  });
  for (size_t i = 0; i < found.size(); ++i) {
    found[i] = WindowDetection(op, levels, hits[i], scores[hits[i]]);
  }
  const bool grouped = op.min_neighbours > 0;
  if (grouped) found = GroupWindows(found, op.min_neighbours);

  int64_t count = 0;
  for (const Detection& detection : found) {
    if (count == op.max_detections) break;
    const auto overshadows = [&](const Detection& outer) {
      return IsOvershadowed(detection, outer);
    };
    if (grouped && std::ranges::any_of(found, overshadows)) continue;
    int32_t* box = boxes + (4 * count);
    std::ranges::copy(detection.box, box);
    box[2] = std::min(box[2], static_cast<int32_t>(levels[0].width) - box[0]);
    box[3] = std::min(box[3], static_cast<int32_t>(levels[0].height) - box[1]);
    listed_scores[count++] = detection.score;
  }
  lists.counts[image] = static_cast<int32_t>(count);
}

}  // namespace sennit::reference

// The steps of Canny that follow the gradients.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sennit::cpu {

// A slope is a pixel's strength times `kSlopeDirections`, plus its direction.
enum SlopeDirection : uint8_t { kAcross, kDown, kDownRight, kDownLeft, kSlopeDirections };

// What tracing makes of a weak edge that it reaches.
inline constexpr uint8_t kTracedEdge = 4;

struct GradientRow {
  const int16_t* along_x;
  const int16_t* along_y;
  size_t width;
  size_t channels;
  bool squared;
};

// Each has a slope of 0 before and after its `width`.
struct SlopeRows {
  const int32_t* above;
  const int32_t* row;
  const int32_t* below;
  size_t width;
  int32_t low;
  int32_t high;
};

struct EdgeMicrokernels {
  void (*measure_slopes)(const GradientRow& gradients, int32_t* slopes);
  void (*grade_slopes)(const SlopeRows& slopes, uint8_t* grades);
  // 255 for strong and traced edges, and else 0.
  void (*draw_edges)(const uint8_t* grades, size_t count, uint8_t* edges);
};

}  // namespace sennit::cpu

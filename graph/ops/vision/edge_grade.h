// The numbers that every form of Canny shares. edge.cl has the same ones.
#pragma once

#include <cstdint>

namespace sennit::vision {

// What GradeEdges makes of a pixel.
enum EdgeGrade : uint8_t { kNoEdge, kWeakEdge, kStrongEdge };

// tan(22.5 degrees) is `kTangent / kTangentUnit`, and tan(67.5 degrees) is 2 more.
inline constexpr int32_t kTangent = 13573;
inline constexpr int32_t kTangentUnit = 1 << 15;

}  // namespace sennit::vision

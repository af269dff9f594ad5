// The search for one point of OpticalFlow. The host backends share it, and each supplies the sums
// over a window. optical_flow.cl is the same on a device.
#pragma once

#include <span>

#include "graph/ops/vision/feature.h"

namespace sennit::reference {

struct FlowVector {
  float x;
  float y;
};

// Sums of products of gradients, which are in grey levels per pixel.
struct FlowMoments {
  float xx;
  float xy;
  float yy;
};

// A window is placed by its top left corner, at most its size before the image and never past it.
class FlowWindow {
 public:
  virtual ~FlowWindow() = default;

  // Samples the previous image and its gradients, which are 0 outside it.
  virtual FlowMoments Place(size_t level, FlowVector corner) = 0;
  // Samples the next image on the same level. Sums its excess times those gradients.
  virtual FlowVector Mismatch(FlowVector corner) = 0;
};

// Writes where `point` has moved to, or `kNoPoint` if it is lost, and returns whether it was found.
bool TrackPoint(const vision::OpticalFlow& op, std::span<const vision::ImageShape> pyramid,
                FlowWindow& window, const float* point, float* moved);

}  // namespace sennit::reference

#pragma once

#include "graph/ops/vision/scaling.h"

namespace sennit::reference {

// Fills `output`, which is [N,H,W,C] of the framing's size, from as many UINT8 `images`.
absl::Status FrameImages(const vision::Framing& framing, const Tensor& images,
                         const Tensor& output);

}  // namespace sennit::reference

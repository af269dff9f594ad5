#pragma once

namespace sennit::cpu {

struct ScalingMicrokernels {};

}  // namespace sennit::cpu

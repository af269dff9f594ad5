#pragma once

namespace sennit::cpu {

struct PixelMicrokernels {};

}  // namespace sennit::cpu

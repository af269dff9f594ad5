#pragma once

namespace sennit::cpu {

struct ColourMicrokernels {};

}  // namespace sennit::cpu

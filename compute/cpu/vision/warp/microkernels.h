#pragma once

namespace sennit::cpu {

struct WarpMicrokernels {};

}  // namespace sennit::cpu

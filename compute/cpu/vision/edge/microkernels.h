#pragma once

namespace sennit::cpu {

struct EdgeMicrokernels {};

}  // namespace sennit::cpu

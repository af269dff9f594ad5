#pragma once

namespace sennit::cpu {

struct FilterMicrokernels {};

}  // namespace sennit::cpu

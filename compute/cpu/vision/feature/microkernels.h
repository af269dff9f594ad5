#pragma once

namespace sennit::cpu {

struct FeatureMicrokernels {};

}  // namespace sennit::cpu

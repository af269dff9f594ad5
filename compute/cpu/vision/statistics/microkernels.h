#pragma once

namespace sennit::cpu {

struct StatisticsMicrokernels {};

}  // namespace sennit::cpu

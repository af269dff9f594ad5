// Runs a plan on the device: inputs up, every launch, outputs down, and one wait.
#pragma once

#include "compute/executor/plan.h"
#include "compute/opencl/runtime/lane_pool.h"

namespace sennit::opencl {

// Uploads the constants that the plan's launches read. Each run reads `repeats`; see `Settings`.
absl::StatusOr<std::unique_ptr<const PlanRunner>> CreateDeviceRunner(
    const Plan& plan, WeightCache& weights, Device& device, LanePool& lanes, const int& repeats);

}  // namespace sennit::opencl

// What the kernels of the feature family share.
#pragma once

#include "compute/cpu/vision/bands.h"
#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/feature/microkernels.h"
#include "compute/reference/vision/feature_lists.h"

namespace sennit::cpu::feature {

KernelFactory CreateCorners;
KernelFactory CreateHog;
KernelFactory CreateFlow;

template <typename T>
reference::FeatureLists<T> ListsOf(const KernelArgs& args) {
  return {args.output<T>(0), args.output<float>(1), args.output<int32_t>(2)};
}

}  // namespace sennit::cpu::feature

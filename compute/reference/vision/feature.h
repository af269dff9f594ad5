// The parts of the feature family.
#pragma once

#include "compute/reference/implementation.h"
#include "compute/reference/vision/feature_lists.h"

namespace sennit::reference {

void AddVisionHog(Implementations& implementations);
void AddVisionFlow(Implementations& implementations);

template <typename T>
FeatureLists<T> ListsOf(const Call& call) {
  return {call.outputs[0].elements<T>().data(), call.outputs[1].elements<float>().data(),
          call.outputs[2].elements<int32_t>().data()};
}

template <typename Op>
void AddStages(Implementations& implementations, const vision::DetectorNames& names,
               absl::Status (*run)(const Op& op, const Call& call)) {
  for (const std::string_view name : {names.whole, names.scoring, names.selection}) {
    implementations.Add(name, run);
  }
}

// Where a stage finds or puts its scores.
inline absl::StatusOr<Tensor> StageScores(vision::DetectorStage stage, const Call& call,
                                          DataType type, const Shape& shape) {
  if (stage == vision::DetectorStage::kWhole) return Tensor::Allocate(type, shape);
  return stage == vision::DetectorStage::kScoring ? call.outputs[0] : call.inputs[0];
}

}  // namespace sennit::reference

// Makes a plan: folds shape arithmetic, picks kernels and lays out memory.
#pragma once

#include <span>

#include "compute/backend.h"
#include "compute/executor/plan.h"
#include "compute/executor/segment.h"

namespace sennit {

// What all the plans of a model, its subgraphs' included, are made with.
struct ModelContext {
  std::shared_ptr<Backend> backend;
  ExecutionOptions options;
  ModelLimits limits;
  WeightCache weights;
};

// `inputs` are the segment's, with numeric shapes, and with their elements where they decide a
// shape. This runs for most requests of a text or audio model, so it has to stay cheap.
absl::StatusOr<Plan> Specialise(const Graph& graph, const Segment& segment,
                                std::span<const TensorInfo> inputs, ModelContext& model);

}  // namespace sennit

// One request's way through an ensemble.
#pragma once

#include <memory>

#include "server/model/ensemble_plan.h"

namespace sennit::server {

// Starts each step once its inputs are there, on whichever thread brought the last of them, and
// never waits. The request's inputs fit the plan. A step
// that fails cancels the others. Steps count in their members' statistics.
void RunEnsemble(std::shared_ptr<const EnsemblePlan> plan, Members members, InferRequest request,
                 InferCallback done);

}  // namespace sennit::server

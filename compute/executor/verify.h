// Checks a run against the plainest one: no passes, and the reference backend.
#pragma once

#include <memory>
#include <span>

#include "compute/backend.h"

namespace sennit {

// How far an element may be off, as a share of the largest finite magnitude in its tensor. It
// depends on the coarsest arithmetic in the graph, or that the options allow.
double VerifyTolerance(const Graph& plain, const ExecutionOptions& options = {});

// `outputs` are what `optimised`, a rewritten `plain`, gave for `inputs` on `backend`. If they are
// not those of `plain`, the error names the first node that differs, and gives both values.
absl::Status Verify(const Graph& plain, const Graph& optimised,
                    const std::shared_ptr<Backend>& backend, std::span<const Tensor> inputs,
                    std::span<const Tensor> outputs, const ExecutionOptions& options = {});

}  // namespace sennit

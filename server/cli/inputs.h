// The tensors that `infer` and `run` feed to a model.
#pragma once

#include <string>
#include <vector>

#include "graph/core/signature.h"
#include "server/cli/image_tensor.h"

namespace sennit::cli {

struct InputOptions {
  // Each is "[TENSOR=]FILE". Files without a name go to the remaining inputs in order.
  std::vector<std::string> files;
  Normalisation normalisation;
};

absl::StatusOr<std::vector<NamedTensor>> ReadInputs(const std::vector<TensorSpec>& specs,
                                                    const InputOptions& options);

// The same on every call, at the nominal shape. Floats lie in [0, 1); other types are 0 or 1, which
// suits both indices and masks.
absl::StatusOr<std::vector<NamedTensor>> RandomInputs(const std::vector<TensorSpec>& specs);

}  // namespace sennit::cli

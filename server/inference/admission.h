// The checks of a request against a model's signature and the server's limits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/core/signature.h"
#include "server/inference/client_regions.h"
#include "server/inference/request.h"
#include "server/options.h"

namespace sennit::server {

struct SelectedOutput {
  // In the signature.
  size_t index = 0;
  std::optional<int64_t> classification;
  std::optional<ClientRegions::Window> destination;
};

absl::StatusOr<std::vector<SelectedOutput>> SelectOutputs(const Request& request,
                                                          const Signature& signature,
                                                          const ClientRegions& regions);

// Copies the inputs into tensors from `allocate`, in the signature's order. It allocates only
// once every name, type and size has passed.
absl::StatusOr<std::vector<Tensor>> StageInputs(
    const Request& request, const Signature& signature, const Limits& limits,
    const ClientRegions& regions,
    absl::FunctionRef<absl::StatusOr<Tensor>(DataType, const Shape&)> allocate);

}  // namespace sennit::server

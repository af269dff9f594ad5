// Fuzzes the .npy reader.
#include "graph/io/npy.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<sennit::Tensor> tensor =
      sennit::ParseNpy(std::as_bytes(std::span(data, size)));
  if (!tensor.ok()) return 0;
  if (tensor->bytes().size() > size) std::abort();
  // Reads every element as its type.
  sennit::ToVector<double>(*tensor);
  return 0;
}

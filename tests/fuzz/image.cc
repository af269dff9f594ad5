// Fuzzes the JPEG and PNG decoder.
#include <cstdlib>

#include "compute/image/decode.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int64_t kMaxPixels = 1 << 16;
  const absl::StatusOr<sennit::Tensor> pixels =
      sennit::image::Decode({reinterpret_cast<const char*>(data), size}, kMaxPixels);
  if (!pixels.ok() && !absl::IsInvalidArgument(pixels.status())) std::abort();
  return 0;
}

// The choices, per model, that trade accuracy for speed. Backends apply them.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace sennit {

// The least precision that an FP32 model's products may be computed in. Hardware with no such
// arithmetic keeps FP32, and so do norms and softmax.
enum class Precision : uint8_t { kF32, kBf16, kF16, kTf32 };

// "f32", "bf16", "f16" or "tf32".
std::string_view ToString(Precision precision);
absl::StatusOr<Precision> ParsePrecision(std::string_view name);

struct ExecutionOptions {
  Precision precision = Precision::kF32;
  // Winograd convolution needs far less arithmetic, but spreads an infinity or an extreme outlier
  // over its whole tile.
  bool winograd = true;
};

}  // namespace sennit

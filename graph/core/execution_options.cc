#include "graph/core/execution_options.h"

#include <array>

#include "graph/core/status.h"

namespace sennit {
namespace {

constexpr auto kPrecisionNames = std::to_array<std::string_view>({"f32", "bf16", "f16", "tf32"});

}  // namespace

std::string_view ToString(Precision precision) {
  return kPrecisionNames[static_cast<size_t>(precision)];
}

absl::StatusOr<Precision> ParsePrecision(std::string_view name) {
  for (size_t i = 0; i < kPrecisionNames.size(); ++i) {
    if (kPrecisionNames[i] == name) return static_cast<Precision>(i);
  }
  return Invalid("unknown precision '%s': expected f32, bf16, f16 or tf32", name);
}

}  // namespace sennit

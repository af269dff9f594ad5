// The `tritonserver` command: Triton's flags, turned into those of `sennit serve`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace sennit::cli {

struct TranslatedFlags {
  // For `sennit serve`.
  std::vector<std::string> arguments;
  // The flags that have no effect here.
  std::vector<std::string> ignored;
};

// Reads flags as Triton does: a value follows "=" or a space, a name may be cut short, and the last
// of a repeated flag wins. Those that only `sennit serve` has pass through. Fails on a flag without
// which the server would answer differently, or be more open, than its owner expects.
absl::StatusOr<TranslatedFlags> TranslateTritonFlags(
    std::span<const std::string> arguments,
    absl::FunctionRef<bool(const std::string& flag)> is_serve_flag);

}  // namespace sennit::cli

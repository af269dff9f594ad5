#include "compute/backend.h"

#include "compute/cpu/cpu_backend.h"
#include "compute/reference/reference_backend.h"

namespace sennit {

absl::StatusOr<std::shared_ptr<Backend>> CreateBackend(std::string_view name) {
  if (name == "cpu" || name == "auto") return cpu::CpuBackend::Create();
  if (name == "reference") return std::make_shared<reference::ReferenceBackend>();
  return Invalid("unknown backend '%s': expected auto, cpu or reference", name);
}

}  // namespace sennit

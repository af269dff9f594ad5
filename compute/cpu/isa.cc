#include "compute/cpu/isa.h"

#include <string>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "hwy/targets.h"

namespace sennit::cpu {

std::vector<const Microkernels*> AvailableIsas() {
  std::vector<const Microkernels*> isas;
#if defined(__x86_64__)
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) isas.push_back(&kAvx512Microkernels);
  if ((targets & HWY_AVX2) != 0) isas.push_back(&kAvx2Microkernels);
#elif defined(__aarch64__)
  isas.push_back(&kNeonMicrokernels);
#endif
  isas.push_back(&kPortableMicrokernels);
  return isas;
}

absl::StatusOr<const Microkernels*> FindIsa(std::string_view name) {
  std::vector<std::string> names;
  for (const Microkernels* isa : AvailableIsas()) {
    if (name.empty() || name == isa->name) return isa;
    names.emplace_back(isa->name);
  }
  return Invalid("expected an instruction set that this machine has (%s), got '%s'",
                 absl::StrJoin(names, ", "), name);
}

}  // namespace sennit::cpu

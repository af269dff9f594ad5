#include "compute/backend.h"

#include "compute/cpu/cpu_backend.h"
#include "compute/opencl/opencl_backend.h"
#include "compute/opencl/tuning/tuning_file.h"
#include "compute/reference/reference_backend.h"

namespace sennit {

absl::StatusOr<std::shared_ptr<Backend>> CreateBackend(std::string_view name,
                                                       const BackendOptions& options) {
  if (name == "cpu" || name == "auto") return cpu::CpuBackend::Create();
  if (name == "reference") return std::make_shared<reference::ReferenceBackend>();
  constexpr std::string_view kDevicePrefix = "opencl:";
  if (name == "opencl" || name.starts_with(kDevicePrefix)) {
    name.remove_prefix(std::min(name.size(), kDevicePrefix.size()));
    SENNIT_ASSIGN_OR_RETURN(const opencl::DeviceInfo device, opencl::FindDevice(name));
    return opencl::OpenClBackend::Create(device, opencl::TunedSettings(device, options));
  }
  return Invalid("unknown backend '%s': expected auto, cpu, opencl or reference", name);
}

}  // namespace sennit

// `sennit devices`.
#include "compute/opencl/runtime/device_info.h"
#include "graph/core/status.h"
#include "server/cli/device_commands.h"
#include "server/cli/table.h"

namespace sennit::cli {

absl::Status ShowDevices(bool json) {
  Listing listing{
      .columns = {"number", "name", "type", "compute_units", "memory_bytes", "platform", "driver"}};
  for (const opencl::DeviceInfo& device : opencl::ListDevices()) {
    listing.records.push_back({device.index, device.name, device.is_gpu ? "gpu" : "other",
                               device.compute_units, static_cast<int64_t>(device.memory_bytes),
                               device.platform, device.driver});
  }
  if (json) {
    PrintAsJson(listing);
  } else if (listing.records.empty()) {
    absl::PrintF(
        "No OpenCL device: no driver is installed, or it finds none. Models run on the CPU.\n");
  } else {
    PrintAsTable(listing);
  }
  return absl::OkStatus();
}

}  // namespace sennit::cli

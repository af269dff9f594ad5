#include "graph/core/status.h"
#include "server/inference/client_regions.h"
#include "server/protocol/control.h"

namespace sennit::server {

absl::StatusOr<inference::SystemSharedMemoryStatusResponse> Control::SystemSharedMemoryStatus(
    const inference::SystemSharedMemoryStatusRequest& request) const {
  SENNIT_ASSIGN_OR_RETURN(const auto regions, regions_.List(request.name()));
  inference::SystemSharedMemoryStatusResponse response;
  for (const ClientRegions::Region& region : regions) {
    auto& status = (*response.mutable_regions())[region.name];
    status.set_name(region.name);
    status.set_key(region.key);
    status.set_offset(region.offset);
    status.set_byte_size(region.byte_size);
  }
  return response;
}

absl::StatusOr<inference::SystemSharedMemoryRegisterResponse> Control::SystemSharedMemoryRegister(
    const inference::SystemSharedMemoryRegisterRequest& request) const {
  SENNIT_RETURN_IF_ERROR(
      regions_.Register({request.name(), request.key(), request.offset(), request.byte_size()}));
  return inference::SystemSharedMemoryRegisterResponse();
}

absl::StatusOr<inference::SystemSharedMemoryUnregisterResponse>
Control::SystemSharedMemoryUnregister(
    const inference::SystemSharedMemoryUnregisterRequest& request) const {
  regions_.Unregister(request.name());
  return inference::SystemSharedMemoryUnregisterResponse();
}

}  // namespace sennit::server

#include "compute/opencl/runtime/api.h"

namespace sennit::opencl {
namespace {

std::string ErrorName(cl_int error) {
  switch (error) {
    case CL_DEVICE_NOT_AVAILABLE:
      return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE:
      return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return "the device is out of memory";
    case CL_OUT_OF_RESOURCES:
      return "the device is out of resources, or was lost";
    case CL_OUT_OF_HOST_MEMORY:
      return "the driver is out of host memory";
    case CL_BUILD_PROGRAM_FAILURE:
      return "the build failed";
    default:
      return absl::StrFormat("OpenCL error %d", error);
  }
}

absl::StatusCode CodeOfError(cl_int error) {
  // NVIDIA's driver answers this to every call after a kernel has faulted.
  constexpr cl_int kNvidiaFault = -9999;
  switch (error) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
      return absl::StatusCode::kResourceExhausted;
    case CL_DEVICE_NOT_AVAILABLE:
    case CL_OUT_OF_RESOURCES:
    case CL_INVALID_COMMAND_QUEUE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case kNvidiaFault:
      return absl::StatusCode::kDataLoss;
    default:
      return absl::StatusCode::kInternal;
  }
}

}  // namespace

absl::Status Check(cl_int error, std::string_view action) {
  if (error == CL_SUCCESS) return absl::OkStatus();
  return Error(CodeOfError(error), "cannot %s: %s", action, ErrorName(error));
}

}  // namespace sennit::opencl

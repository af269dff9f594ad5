#include "compute/opencl/runtime/device_info.h"

#include <CL/cl_ext.h>

#include <algorithm>
#include <array>

namespace sennit::opencl {
namespace {

template <typename Value>
Value Ask(cl_device_id device, cl_device_info name) {
  return Query<Value>(clGetDeviceInfo, device, name);
}

DeviceInfo Inspect(cl_platform_id platform, cl_device_id id) {
  const auto extensions = Ask<std::string>(id, CL_DEVICE_EXTENSIONS);
  const auto has = [&](const char* name) { return extensions.find(name) != std::string::npos; };
  const auto nvidia_capability = [&] {
    return static_cast<int>((10 * Ask<cl_uint>(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)) +
                            Ask<cl_uint>(id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
  };
  const auto largest_extents = Ask<std::array<size_t, 16>>(id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  return {
      .id = id,
      .name = Ask<std::string>(id, CL_DEVICE_NAME),
      .platform = Query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
      .driver = Ask<std::string>(id, CL_DRIVER_VERSION),
      .is_gpu = (Ask<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
      .compute_units = static_cast<int>(Ask<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS)),
      .largest_group = std::min(Ask<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE), largest_extents[0]),
      .local_bytes = Ask<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE),
      .memory_bytes = Ask<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE),
      .largest_allocation = Ask<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .unified_memory = Ask<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
      .half_arithmetic = has("cl_khr_fp16"),
      .nvidia_capability = has("cl_nv_device_attribute_query") ? nvidia_capability() : 0};
}

// The objects that one of the clGet...IDs functions lists; none if it fails.
template <typename Id, typename Lister, typename... Arguments>
std::vector<Id> ListIds(Lister list, Arguments... arguments) {
  cl_uint count = 0;
  if (list(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  if (list(arguments..., count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return ids;
}

}  // namespace

std::vector<DeviceInfo> ListDevices() {
  std::vector<DeviceInfo> devices;
  for (cl_platform_id platform : ListIds<cl_platform_id>(clGetPlatformIDs)) {
    for (cl_device_id id : ListIds<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      devices.push_back(Inspect(platform, id));
      devices.back().index = static_cast<int>(devices.size());
    }
  }
  std::ranges::sort(devices, {}, [](const DeviceInfo& d) { return std::pair(!d.is_gpu, d.index); });
  for (int index = 0; DeviceInfo & device : devices) device.index = index++;
  return devices;
}

absl::StatusOr<DeviceInfo> FindDevice(std::string_view choice) {
  const std::vector<DeviceInfo> devices = ListDevices();
  if (devices.empty()) {
    return absl::NotFoundError(
        "there is no OpenCL device: install the GPU's OpenCL driver, or use the cpu backend");
  }
  for (const DeviceInfo& device : devices) {
    if (choice.empty() || choice == std::to_string(device.index)) return device;
  }
  return Error(absl::StatusCode::kNotFound,
               "there is no OpenCL device '%s': they are numbered 0 to %d", choice,
               devices.size() - 1);
}

}  // namespace sennit::opencl

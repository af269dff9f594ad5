// The machine's OpenCL devices, and what kernels need to know of each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compute/opencl/runtime/api.h"

namespace sennit::opencl {

struct DeviceInfo {
  cl_device_id id = nullptr;
  // Its place in `ListDevices()`.
  int index = 0;
  std::string name;
  std::string platform;
  std::string driver;
  bool is_gpu = false;

  int compute_units = 1;
  // The most work-items in a group.
  size_t largest_group = 1;
  size_t local_bytes = 0;
  size_t memory_bytes = 0;
  size_t largest_allocation = 0;
  // The device works in the host's memory.
  bool unified_memory = false;
  // Kernels may compute in `half`, and not only store it.
  bool half_arithmetic = false;
  // NVIDIA's compute capability, as 90 for 9.0; 0 on other devices. Allows inline PTX.
  int nvidia_capability = 0;
};

// GPUs first. Empty if no driver is installed.
std::vector<DeviceInfo> ListDevices();

// By index; the first if `choice` is empty. The error says what there is.
absl::StatusOr<DeviceInfo> FindDevice(std::string_view choice);

}  // namespace sennit::opencl

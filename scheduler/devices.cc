#include "scheduler/devices.h"

#include <algorithm>

#include "scheduler/ipc/child_process.h"
#include "scheduler/ipc/wire.h"
#include "scheduler/partition/partitioner.h"

namespace sennit {
namespace {

constexpr std::chrono::seconds kProbeLimit{60};

// GPUs first. Fails if there is none at all.
absl::StatusOr<wire::DeviceList> ProbeDevices(const Command& command) {
  SENNIT_ASSIGN_OR_RETURN(const auto child, ChildProcess::Spawn(command));
  wire::ControlRequest request;
  request.mutable_list_devices();
  if (child->channel().Send(request).ok() && !child->channel().WaitForInput(kProbeLimit)) {
    return Error(absl::StatusCode::kDeadlineExceeded,
                 "the OpenCL drivers did not list their devices within %d s", kProbeLimit.count());
  }
  wire::DeviceList list;
  if (!child->channel().Receive(list).ok()) {
    return Error(absl::StatusCode::kInternal, "the process that loads the OpenCL drivers %s",
                 child->End().Describe());
  }
  SENNIT_RETURN_IF_ERROR(FromWire(list.status()));
  return list;
}

absl::StatusOr<std::vector<int>> ChooseNumbers(const wire::DeviceList& list,
                                               std::string_view backend, std::vector<int> named) {
  std::ranges::sort(named);
  named.erase(std::ranges::unique(named).begin(), named.end());
  for (const int number : named) {
    if (number >= 0 && number < list.devices_size()) continue;
    return Error(absl::StatusCode::kNotFound,
                 "there is no OpenCL device %d; `sennit devices` lists the %d that there are",
                 number, list.devices_size());
  }
  if (!named.empty()) return named;
  std::vector<int> gpus;
  for (int number = 0; number < list.devices_size(); ++number) {
    if (list.devices(number).is_gpu()) gpus.push_back(number);
  }
  if (!gpus.empty()) return gpus;
  if (backend == kDeviceBackend) return std::vector{0};
  return absl::NotFoundError("no OpenCL device is a GPU");
}

}  // namespace

Target TargetOfBackend(std::string_view backend) {
  if (backend == "auto") return Target::kAny;
  return backend == kDeviceBackend ? Target::kOpenCl : Target::kCpu;
}

bool DemandsDevice(std::string_view backend, const DeviceOptions& options) {
  return backend == kDeviceBackend || !options.numbers.empty();
}

absl::StatusOr<std::vector<DeviceSetup>> ChooseDevices(std::string_view backend,
                                                       const DeviceOptions& options,
                                                       const Command& worker_command) {
  std::vector<DeviceSetup> chosen;
  if (backend != "auto" && !DemandsDevice(backend, options)) return chosen;
  SENNIT_ASSIGN_OR_RETURN(const wire::DeviceList list, ProbeDevices(worker_command));
  SENNIT_ASSIGN_OR_RETURN(const std::vector<int> numbers,
                          ChooseNumbers(list, backend, options.numbers));
  for (const int number : numbers) {
    const wire::DeviceList::Device& device = list.devices(number);
    // The rest is for the driver, and for batches of more than one row.
    const size_t usable_bytes = device.memory_bytes() / 8 * 7;
    chosen.push_back({.number = number,
                      .name = device.name(),
                      .memory_bytes = usable_bytes,
                      .tuning_dir = options.tuning_dir});
  }
  return chosen;
}

std::filesystem::path ProgramFolder(const std::filesystem::path& cache_dir) {
  return cache_dir / "opencl";
}

WorkerSetup SetupForDevice(DeviceSetup device, size_t memory_bytes,
                           const std::filesystem::path& cache_dir) {
  device.program_dir = ProgramFolder(cache_dir);
  return {.backend = std::string(kDeviceBackend),
          .memory_bytes = memory_bytes,
          .device = std::move(device)};
}

}  // namespace sennit

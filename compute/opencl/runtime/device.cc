#include "compute/opencl/runtime/device.h"

#include <algorithm>

namespace sennit::opencl {

Device::Device(DeviceInfo info, Handle<cl_context> context, const std::filesystem::path& cache_dir)
    : info_(std::move(info)),
      context_(std::move(context)),
      programs_(context_.get(), info_, cache_dir) {}

absl::StatusOr<std::unique_ptr<Device>> Device::Open(const DeviceInfo& info,
                                                     const std::filesystem::path& cache_dir) {
  SENNIT_ASSIGN_OR_RETURN(
      Handle<cl_context> context,
      Make("open " + info.name, clCreateContext, nullptr, 1U, &info.id, nullptr, nullptr));
  std::unique_ptr<Device> device(new Device(info, std::move(context), cache_dir));
  SENNIT_ASSIGN_OR_RETURN(device->uploads_, device->CreateQueue());
  return device;
}

absl::StatusOr<SharedBuffer> Device::Allocate(size_t size) {
  return CreateBuffer(size, CL_MEM_READ_WRITE);
}

// Written through a queue, since a driver may put off a copy that comes with the buffer's creation,
// and the allocation with it, until the first request.
absl::StatusOr<SharedBuffer> Device::Upload(std::span<const std::byte> bytes) {
  SENNIT_ASSIGN_OR_RETURN(SharedBuffer buffer, CreateBuffer(bytes.size(), CL_MEM_READ_ONLY));
  if (bytes.empty()) return buffer;
  constexpr std::string_view kAction = "copy weights to the device";
  SENNIT_RETURN_IF_ERROR(
      Check(clEnqueueWriteBuffer(uploads_.get(), buffer->memory(), CL_TRUE, 0, bytes.size(),
                                 bytes.data(), 0, nullptr, nullptr),
            kAction));
  SENNIT_RETURN_IF_ERROR(Check(clFinish(uploads_.get()), kAction));
  return buffer;
}

absl::StatusOr<Handle<cl_command_queue>> Device::CreateQueue(
    cl_command_queue_properties properties) {
  return Make("create a queue on " + info_.name, clCreateCommandQueue, context(), info_.id,
              properties);
}

absl::StatusOr<SharedBuffer> Device::CreateBuffer(size_t size, cl_mem_flags flags) {
  if (size > info_.largest_allocation) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "a buffer of %d bytes is needed, and %s allows at most %d", size, info_.name,
                 info_.largest_allocation);
  }
  std::shared_ptr<DeviceBuffer> buffer(new DeviceBuffer(size, allocated_));
  if (const size_t wanted = allocated_; wanted > info_.memory_bytes) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "%s is out of memory: %d bytes are needed, and it has %d", info_.name, wanted,
                 info_.memory_bytes);
  }
  SENNIT_ASSIGN_OR_RETURN(buffer->memory_,
                          Make("allocate memory on " + info_.name, clCreateBuffer, context(), flags,
                               std::max<size_t>(size, 1), nullptr));
  return buffer;
}

}  // namespace sennit::opencl

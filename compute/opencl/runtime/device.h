// An open device: its context, programs and memory.
#pragma once

#include <atomic>
#include <span>

#include "compute/opencl/runtime/program_cache.h"

namespace sennit::opencl {

class Device;

// Device memory, which counts against its device while it lives.
class DeviceBuffer {
 public:
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer() { allocated_ -= size_; }

  cl_mem memory() const { return memory_.get(); }
  size_t size() const { return size_; }

 private:
  friend class Device;
  DeviceBuffer(size_t size, std::atomic<size_t>& allocated) : size_(size), allocated_(allocated) {
    allocated_ += size;
  }

  Handle<cl_mem> memory_;
  size_t size_;
  std::atomic<size_t>& allocated_;
};

using SharedBuffer = std::shared_ptr<const DeviceBuffer>;

// Thread-safe. It must outlive its buffers and functions.
class Device {
 public:
  // Keeps to the limits in `info`, which may be below the device's own.
  static absl::StatusOr<std::unique_ptr<Device>> Open(const DeviceInfo& info,
                                                      const std::filesystem::path& cache_dir);

  const DeviceInfo& info() const { return info_; }
  cl_context context() const { return context_.get(); }
  ProgramCache& programs() { return programs_; }

  // Holds garbage. RESOURCE_EXHAUSTED, with both numbers, if the device has no room.
  absl::StatusOr<SharedBuffer> Allocate(size_t size);
  // A copy that kernels only read.
  absl::StatusOr<SharedBuffer> Upload(std::span<const std::byte> bytes);
  // In order.
  absl::StatusOr<Handle<cl_command_queue>> CreateQueue(cl_command_queue_properties properties = 0);

 private:
  Device(DeviceInfo info, Handle<cl_context> context, const std::filesystem::path& cache_dir);

  absl::StatusOr<SharedBuffer> CreateBuffer(size_t size, cl_mem_flags flags);

  const DeviceInfo info_;
  const Handle<cl_context> context_;
  ProgramCache programs_;
  Handle<cl_command_queue> uploads_;
  std::atomic<size_t> allocated_ = 0;
};

}  // namespace sennit::opencl

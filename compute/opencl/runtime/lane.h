// All that one run at a time needs of a device. Runs in different lanes overlap, so one's transfers
// hide behind another's kernels.
#pragma once

#include <utility>
#include <vector>

#include "compute/opencl/runtime/device.h"

namespace sennit::opencl {

// Memory stays with the lane for its next run. Nothing here waits but `Finish`, which must be
// called at the end of every run, whatever failed before it.
class Lane {
 public:
  static absl::StatusOr<std::unique_ptr<Lane>> Create(Device& device, bool profiles);
  ~Lane();

  cl_command_queue queue() const { return queue_.get(); }
  bool profiles() const { return profiles_; }
  size_t bytes() const;

  // Starts a run: makes blob `i` at least `blob_bytes[i]` long, and room for that many bytes of
  // transfers, each rounded up to `kAlignment`.
  absl::Status Reserve(std::span<const size_t> blob_bytes, size_t transfer_bytes);
  cl_mem blob(size_t index) const { return blobs_[index]->memory(); }

  // The host's bytes must stay until `Finish`.
  absl::Status Write(std::span<const std::byte> source, cl_mem target);
  absl::Status Read(cl_mem source, size_t offset, std::span<std::byte> target);
  absl::Status Finish();

 private:
  Lane(Device& device, Handle<cl_command_queue> queue, bool profiles)
      : device_(device), queue_(std::move(queue)), profiles_(profiles) {}

  absl::Status ReserveStaging(size_t size);
  void ReleaseStaging();
  std::byte* Stage(size_t size);

  Device& device_;
  const Handle<cl_command_queue> queue_;
  const bool profiles_;
  std::vector<SharedBuffer> blobs_;

  // Pinned host memory, which a discrete device reads and writes while the host goes on. A device
  // with unified memory has none: it copies straight from and to the tensors.
  Handle<cl_mem> staging_buffer_;
  std::span<std::byte> staging_;
  size_t staged_bytes_ = 0;
  // What `Finish` copies out of it.
  std::vector<std::pair<const std::byte*, std::span<std::byte>>> arrivals_;
};

}  // namespace sennit::opencl

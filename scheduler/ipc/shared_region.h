// Memory that several processes map.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "graph/core/tensor.h"
#include "scheduler/ipc/file_descriptor.h"

namespace sennit {

// Random, so that any process can name a new region.
using RegionId = uint64_t;

// A mapped `memfd`. It is not in /dev/shm, and it goes with the last process that has it. Its size
// is sealed, so no process can make another's reads fault.
class SharedRegion final : public Buffer {
 public:
  // Regions come in few sizes, so that they can be reused. Pages that nobody touches cost nothing.
  static size_t CapacityFor(size_t size);

  static absl::StatusOr<std::unique_ptr<SharedRegion>> Create(size_t size);
  // Maps a region that another process made.
  static absl::StatusOr<std::unique_ptr<SharedRegion>> Open(RegionId id, FileDescriptor file);
  // Null if the tensor lies elsewhere.
  static std::shared_ptr<SharedRegion> Of(const Tensor& tensor);

  ~SharedRegion() override;

  RegionId id() const { return id_; }
  int file() const { return file_.get(); }
  // Expires with this object, however often a pool lends it out before that.
  std::weak_ptr<const void> lifetime() const { return lifetime_; }

  // For a process that will not pass the region on.
  void CloseFile() { file_ = {}; }
  // Frees the pages now, though other processes still map them.
  void Discard();
  // Takes all its pages out of this process's resident set, until it touches them again.
  void ReleasePages(std::span<const std::byte> range) const override;

 private:
  SharedRegion(RegionId id, FileDescriptor file, std::span<std::byte> bytes)
      : Buffer(bytes), id_(id), file_(std::move(file)) {}

  const RegionId id_;
  FileDescriptor file_;
  const std::shared_ptr<const void> lifetime_ = std::make_shared<char>();
};

// Tensors up to this size travel inside messages, which costs less than a region's bookkeeping.
inline constexpr size_t kMaxInlineBytes = 4096;

// Provides a region of at least `size` bytes.
using RegionSource = absl::FunctionRef<absl::StatusOr<std::shared_ptr<SharedRegion>>(size_t size)>;

// An uninitialised tensor that can go to another process as it is: a small one, or one in a region.
absl::StatusOr<Tensor> AllocateSendable(DataType type, Shape shape, RegionSource source);
// `tensor` itself if it is of that kind and owns its memory, and otherwise a copy that is.
absl::StatusOr<Tensor> MakeSendable(Tensor tensor, RegionSource source);

}  // namespace sennit

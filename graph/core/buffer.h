// The memory behind tensors.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

#include "absl/status/statusor.h"

namespace sennit {

// Allocations, arena offsets and prepared weights are aligned to a cache line.
inline constexpr size_t kAlignment = 64;

constexpr size_t AlignUp(size_t size, size_t alignment = kAlignment) {
  return (size + alignment - 1) / alignment * alignment;
}

// A run of bytes that stays at one address while the object lives. Subclasses say where the bytes
// come from: the heap, a mapped file, shared memory.
class Buffer {
 public:
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  // Uninitialised and aligned. RESOURCE_EXHAUSTED if the system refuses.
  static absl::StatusOr<std::shared_ptr<Buffer>> Allocate(size_t size);
  // A regular file, read-only. Pages are read when they are first touched.
  static absl::StatusOr<std::shared_ptr<Buffer>> MapFile(const std::filesystem::path& path);

  std::span<std::byte> bytes() const { return bytes_; }

  // Hints that `range` will not be read soon. Its contents are kept: a mapped file drops the pages
  // from the resident set, and other buffers do nothing.
  virtual void ReleasePages(std::span<const std::byte> /*range*/) const {}

 protected:
  explicit Buffer(std::span<std::byte> bytes) : bytes_(bytes) {}

 private:
  std::span<std::byte> bytes_;
};

}  // namespace sennit

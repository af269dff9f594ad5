// The POSIX shared memory that clients have registered.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/ipc/file_descriptor.h"
#include "server/inference/request.h"

namespace sennit::server {

// Thread-safe. Regions are read and written as files and never mapped, so a client that shrinks
// one fails its own request, where a mapping would end the server with SIGBUS.
class ClientRegions {
 public:
  struct Region {
    std::string name;
    // As `shm_open` takes it.
    std::string key;
    uint64_t offset = 0;
    uint64_t byte_size = 0;
  };

  // A part of a region. It stays usable after the region is unregistered.
  class Window {
   public:
    uint64_t size() const { return size_; }
    // Both start at the window's first byte.
    absl::Status Read(std::span<std::byte> bytes) const;
    absl::Status Write(std::span<const std::byte> bytes) const;

   private:
    friend class ClientRegions;

    std::shared_ptr<const FileDescriptor> file_;
    uint64_t start_ = 0;
    uint64_t size_ = 0;
  };

  // Unless `allowed`, there are no regions, and registering one is refused.
  explicit ClientRegions(bool allowed) : allowed_(allowed) {}

  bool allowed() const { return allowed_; }

  absl::Status Register(Region region);
  // For both, an empty name stands for every region. An unknown one counts as unregistered.
  void Unregister(std::string_view name);
  absl::StatusOr<std::vector<Region>> List(std::string_view name) const;

  absl::StatusOr<Window> Open(const SharedMemoryRef& part) const;

 private:
  struct Entry {
    Region region;
    std::shared_ptr<const FileDescriptor> file;
  };

  absl::Status CheckAllowed() const;

  const bool allowed_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace sennit::server

#include "server/inference/client_regions.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "graph/core/status.h"

namespace sennit::server {
namespace {

// Each holds a descriptor.
constexpr size_t kMaxRegions = 4096;
constexpr size_t kMaxRegionNameBytes = 1024;

bool FitsIn(uint64_t offset, uint64_t size, uint64_t whole) {
  return offset <= whole && size <= whole - offset;
}

absl::Status UnknownRegion(std::string_view name) {
  // Clients of Triton match the first words.
  return Error(absl::StatusCode::kNotFound,
               "Unable to find system shared memory region: '%s' is not registered", name);
}

// `transfer` is `pread` or `pwrite`, which move at most 2 GiB at a time.
template <typename Byte>
absl::Status TransferAll(auto transfer, int file, std::span<Byte> bytes, uint64_t start) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        transfer(file, &bytes[done], bytes.size() - done, static_cast<off_t>(start + done));
    if (count < 0) return SystemError("cannot use the shared memory");
    if (count == 0) return Invalid("the shared memory has shrunk since it was registered");
    done += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<FileDescriptor> OpenRegion(const ClientRegions::Region& region) {
  if (region.key.find('\0') != std::string::npos) return Invalid("the key holds a NUL");
  // It refuses a key with a slash inside, and a symbolic link.
  FileDescriptor file(shm_open(region.key.c_str(), O_RDWR | O_NONBLOCK, 0));
  struct stat about{};
  if (file.get() < 0 || fstat(file.get(), &about) != 0) {
    return Invalid("%s; the client and the server must share /dev/shm",
                   SystemError("cannot open shared memory '" + region.key + "'").message());
  }
  if (!S_ISREG(about.st_mode) || !FitsIn(region.offset, region.byte_size, about.st_size)) {
    return Invalid("shared memory '%s' has %d bytes, too few for %d at offset %d", region.key,
                   about.st_size, region.byte_size, region.offset);
  }
  return file;
}

}  // namespace

absl::Status ClientRegions::Window::Read(std::span<std::byte> bytes) const {
  return TransferAll(pread, file_->get(), bytes, start_);
}

absl::Status ClientRegions::Window::Write(std::span<const std::byte> bytes) const {
  if (bytes.size() > size_) {
    return Invalid("it has %d bytes, but shared_memory_byte_size is %d", bytes.size(), size_);
  }
  return TransferAll(pwrite, file_->get(), bytes, start_);
}

absl::Status ClientRegions::CheckAllowed() const {
  if (allowed_) return absl::OkStatus();
  return Unsupported("shared memory is off; start the server with --allow-shared-memory");
}

absl::Status ClientRegions::Register(Region region) {
  SENNIT_RETURN_IF_ERROR(CheckAllowed());
  if (region.name.empty() || region.name.size() > kMaxRegionNameBytes) {
    return Invalid("a region's name must have 1 to %d bytes", kMaxRegionNameBytes);
  }
  SENNIT_ASSIGN_OR_RETURN(FileDescriptor file, OpenRegion(region));
  const std::lock_guard lock(mutex_);
  if (entries_.contains(region.name)) {
    return Error(absl::StatusCode::kAlreadyExists,
                 "shared memory region '%s' is already registered", region.name);
  }
  if (entries_.size() >= kMaxRegions) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "%d shared memory regions are registered, which is the limit", kMaxRegions);
  }
  Entry& entry = entries_[region.name];
  entry = {std::move(region), std::make_shared<FileDescriptor>(std::move(file))};
  return absl::OkStatus();
}

void ClientRegions::Unregister(std::string_view name) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) { return name.empty() || entry.first == name; });
}

absl::StatusOr<std::vector<ClientRegions::Region>> ClientRegions::List(
    std::string_view name) const {
  const std::lock_guard lock(mutex_);
  std::vector<Region> regions;
  for (const auto& [key, entry] : entries_) {
    if (name.empty() || key == name) regions.push_back(entry.region);
  }
  if (regions.empty() && !name.empty()) return UnknownRegion(name);
  return regions;
}

absl::StatusOr<ClientRegions::Window> ClientRegions::Open(const SharedMemoryRef& part) const {
  SENNIT_RETURN_IF_ERROR(CheckAllowed());
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(part.region);
  if (found == entries_.end()) return Invalid("%s", UnknownRegion(part.region).message());
  const auto& [region, file] = found->second;
  if (!FitsIn(part.offset, part.byte_size, region.byte_size)) {
    return Invalid("region '%s' has %d bytes, too few for %d at offset %d", region.name,
                   region.byte_size, part.byte_size, part.offset);
  }
  Window window;
  window.file_ = file;
  window.start_ = region.offset + part.offset;
  window.size_ = part.byte_size;
  return window;
}

}  // namespace sennit::server

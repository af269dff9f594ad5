#include "graph/core/buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

class HeapBuffer final : public Buffer {
 public:
  HeapBuffer(void* data, size_t size) : Buffer({static_cast<std::byte*>(data), size}) {}
  ~HeapBuffer() override { std::free(bytes().data()); }
};

// Large buffers are mapped, so that freeing them gives the memory back to the system.
class MappedBuffer : public Buffer {
 public:
  MappedBuffer(void* data, size_t size) : Buffer({static_cast<std::byte*>(data), size}) {}
  ~MappedBuffer() override { munmap(bytes().data(), bytes().size()); }
};

class FileBuffer final : public MappedBuffer {
 public:
  using MappedBuffer::MappedBuffer;

  void ReleasePages(std::span<const std::byte> range) const override {
    const auto page = static_cast<size_t>(getpagesize());
    const auto offset = static_cast<size_t>(range.data() - bytes().data());
    madvise(bytes().data() + offset - (offset % page), range.size() + (offset % page),
            MADV_DONTNEED);
  }
};

}  // namespace

absl::StatusOr<std::shared_ptr<Buffer>> Buffer::Allocate(size_t size) {
  if (size < kHugePage) {
    void* data = nullptr;
    if (posix_memalign(&data, kAlignment, std::max<size_t>(size, 1)) == 0) {
      return std::make_shared<HeapBuffer>(data, size);
    }
  } else if (void* data =
                 mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
             data != MAP_FAILED) {
    madvise(data, size, MADV_HUGEPAGE);
    return std::make_shared<MappedBuffer>(data, size);
  }
  return Error(absl::StatusCode::kResourceExhausted, "cannot allocate %d bytes", size);
}

absl::StatusOr<std::shared_ptr<Buffer>> Buffer::MapFile(const std::filesystem::path& path) {
  const std::string action = absl::StrFormat("cannot read '%s'", path.string());
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return SystemError(action);
  const absl::Cleanup close_file = [file] { close(file); };

  struct stat facts = {};
  if (fstat(file, &facts) != 0) return SystemError(action);
  if (!S_ISREG(facts.st_mode)) return Invalid("%s: it is not a regular file", action);
  const auto size = static_cast<size_t>(facts.st_size);
  if (size == 0) return Allocate(0);
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) return SystemError(action);
  return std::make_shared<FileBuffer>(data, size);
}

}  // namespace sennit

#include "scheduler/ipc/shared_region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "graph/core/status.h"

namespace sennit {

size_t SharedRegion::CapacityFor(size_t size) {
  constexpr size_t kSmallest = size_t{64} << 10;
  return std::bit_ceil(std::max(size, kSmallest));
}

absl::StatusOr<std::unique_ptr<SharedRegion>> SharedRegion::Create(size_t size) {
  // The kernel grants a memfd of any size, and kills whoever touches too much of it.
  const auto machine_bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (size > machine_bytes) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "a tensor of %d bytes is larger than this machine's memory, %d bytes", size,
                 machine_bytes);
  }
  RegionId id = 0;
  FileDescriptor file(memfd_create("sennit-tensor", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), static_cast<off_t>(CapacityFor(size))) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
      getrandom(&id, sizeof(id), 0) < 0) {
    return SystemError("creating shared memory");
  }
  return Open(id, std::move(file));
}

absl::StatusOr<std::unique_ptr<SharedRegion>> SharedRegion::Open(RegionId id, FileDescriptor file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || fstat(file.get(), &status) != 0) return SystemError("opening shared memory");
  if ((seals & F_SEAL_SHRINK) == 0) return absl::InternalError("shared memory is not sealed");
  const auto size = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return SystemError("mapping shared memory");
  return std::unique_ptr<SharedRegion>(
      new SharedRegion(id, std::move(file), {static_cast<std::byte*>(start), size}));
}

std::shared_ptr<SharedRegion> SharedRegion::Of(const Tensor& tensor) {
  return std::dynamic_pointer_cast<SharedRegion>(tensor.buffer());
}

SharedRegion::~SharedRegion() { munmap(bytes().data(), bytes().size()); }

void SharedRegion::Discard() { madvise(bytes().data(), bytes().size(), MADV_REMOVE); }

void SharedRegion::ReleasePages(std::span<const std::byte> /*range*/) const {
  madvise(bytes().data(), bytes().size(), MADV_DONTNEED);
}

absl::StatusOr<Tensor> AllocateSendable(DataType type, Shape shape, RegionSource source) {
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  const size_t size = ElementCount(shape) * ElementSize(type);
  if (size <= kMaxInlineBytes) return Tensor::Allocate(type, std::move(shape));
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<SharedRegion> region, source(size));
  return Tensor::InBuffer(type, std::move(shape), region, region->bytes().first(size));
}

absl::StatusOr<Tensor> MakeSendable(Tensor tensor, RegionSource source) {
  const std::span<const std::byte> bytes = tensor.bytes();
  if (bytes.size() <= kMaxInlineBytes) {
    if (tensor.buffer()) return tensor;
    return Tensor::FromBytes(tensor.type(), tensor.shape(), bytes);
  }
  if (SharedRegion::Of(tensor)) return tensor;
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<SharedRegion> region, source(bytes.size()));
  std::copy(bytes.begin(), bytes.end(), region->bytes().begin());
  return Tensor::InBuffer(tensor.type(), tensor.shape(), region,
                          region->bytes().first(bytes.size()));
}

}  // namespace sennit

#include "compute/weight_cache.h"

#include <algorithm>

#include "graph/core/status.h"

namespace sennit {

absl::StatusOr<std::shared_ptr<const Buffer>> WeightCache::Get(
    std::initializer_list<Tensor> sources, std::string_view format, size_t size, Packer pack) {
  const auto keep = [](std::shared_ptr<Buffer> packed) -> std::shared_ptr<const void> {
    return packed;
  };
  SENNIT_ASSIGN_OR_RETURN(const auto packed, GetMoved(sources, format, size, pack, keep));
  return std::static_pointer_cast<const Buffer>(packed);
}

absl::StatusOr<std::shared_ptr<const void>> WeightCache::GetMoved(
    std::initializer_list<Tensor> sources, std::string_view format, size_t size, Packer pack,
    Mover move) {
  std::string key(format);
  const auto append = [&key](auto number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof(number));
  };
  // Views of one constant share an address and differ in shape.
  for (const Tensor& source : sources) {
    append(source.bytes().data());
    append(source.type());
    append(source.rank());
    std::ranges::for_each(source.shape(), append);
  }

  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second.packed;
  SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> packed, Buffer::Allocate(size));
  std::ranges::fill(packed->bytes(), std::byte{0});
  pack(packed->bytes());
  for (const Tensor& source : sources) {
    if (source.buffer()) source.buffer()->ReleasePages(source.bytes());
  }
  SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<const void> moved, move(std::move(packed)));
  entries_[key] = {sources, moved, size};
  return moved;
}

size_t WeightCache::resident_bytes() const {
  const std::scoped_lock lock(mutex_);
  size_t total = 0;
  for (const auto& [key, entry] : entries_) total += entry.size;
  return total;
}

}  // namespace sennit

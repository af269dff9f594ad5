#include "compute/memory/storage_map.h"

#include <algorithm>

namespace sennit {

StorageMap::Id StorageMap::Add(Lifetime lifetime, bool external) {
  entries_.push_back({lifetime, external, entries_.size(), 0});
  return entries_.size() - 1;
}

void StorageMap::MakeView(Id view, Id source, size_t offset) {
  const Place target = place(source);
  Entry& nested = entries_[view];
  nested.parent = target.root;
  nested.offset = target.offset + offset;
  Lifetime& shared = entries_[target.root].lifetime;
  shared.first = std::min(shared.first, nested.lifetime.first);
  shared.last = std::max(shared.last, nested.lifetime.last);
}

void StorageMap::TryInPlace(Id output, std::span<const Id> inputs,
                            std::span<const size_t> candidates) {
  const Lifetime written = lifetime(output);
  for (const size_t candidate : candidates) {
    if (candidate >= inputs.size() || !OwnsRoot(inputs[candidate])) continue;
    const Id root = place(inputs[candidate]).root;
    if (lifetime(root).size != written.size || lifetime(root).last != written.first) continue;
    bool safe = true;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (place(inputs[i]).root != root) continue;
      safe = safe && OwnsRoot(inputs[i]) && std::ranges::count(candidates, i) > 0;
    }
    if (safe) {
      MakeView(output, root, 0);
      return;
    }
  }
}

bool StorageMap::TryAssemble(Id whole, std::span<const Id> parts) {
  std::vector<Id> roots;
  for (const Id part : parts) {
    const Id root = place(part).root;
    if (!OwnsRoot(part) || std::ranges::count(roots, root) > 0) return false;
    roots.push_back(root);
  }
  size_t offset = 0;
  for (const Id root : roots) {
    MakeView(root, whole, offset);
    offset += lifetime(root).size;
  }
  return true;
}

StorageMap::Place StorageMap::place(Id id) const {
  size_t offset = 0;
  for (; entries_[id].parent != id; id = entries_[id].parent) offset += entries_[id].offset;
  return {id, offset};
}

bool StorageMap::OwnsRoot(Id id) const {
  const Entry& root = entries_[place(id).root];
  return !root.external && root.lifetime.size == lifetime(id).size;
}

}  // namespace sennit

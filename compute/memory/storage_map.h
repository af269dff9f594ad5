// Decides which tensors of a plan share memory.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "compute/memory/offset_planner.h"

namespace sennit {

// Each tensor starts with memory of its own and may then be nested, at an offset, in another's. A
// tensor that is nested in none is a root, and lives as long as anything in it.
//
// Tensors are added with their own lifetimes first. The sharing calls then come in step order,
// which is what makes them safe: a view that has not been made yet still counts as a later read.
class StorageMap {
 public:
  using Id = size_t;

  struct Place {
    Id root;
    size_t offset;
  };

  // `external` memory, an input's or a constant's, is never written or moved.
  Id Add(Lifetime lifetime, bool external);

  // Makes `view` the bytes of `source` from `offset`.
  void MakeView(Id view, Id source, size_t offset);
  // Gives `output` the memory of `inputs[i]` for the first `i` among `candidates` that no later
  // step reads, even through a view, and that this step reads through candidates only.
  void TryInPlace(Id output, std::span<const Id> inputs, std::span<const size_t> candidates);
  // Has `parts` computed straight into `whole`, one after another, if all of them can move there.
  bool TryAssemble(Id whole, std::span<const Id> parts);

  Place place(Id id) const;
  // Whether `id` is all of a root that is not external.
  bool OwnsRoot(Id id) const;
  size_t size() const { return entries_.size(); }
  // For a root, this covers all that is nested in it.
  const Lifetime& lifetime(Id id) const { return entries_[id].lifetime; }

 private:
  struct Entry {
    Lifetime lifetime;
    bool external;
    // Itself, for a root.
    Id parent;
    size_t offset;
  };

  std::vector<Entry> entries_;
};

}  // namespace sennit

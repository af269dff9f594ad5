// A float input that a kernel reads in a form of its own.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "compute/backend.h"

namespace sennit::cpu {

struct Packing {
  // Spells out all that the packed form depends on, other than the input's elements.
  std::string format;
  size_t floats = 0;
  // `pack` is called once for each part, perhaps concurrently, and fills that part of `packed`.
  size_t parts = 1;
  std::function<void(const float* source, size_t part, float* packed)> pack;
};

// A constant is packed once, into the weight cache. Anything else is packed by every run, into the
// start of the kernel's scratch memory.
class PackedOperand {
 public:
  static absl::StatusOr<PackedOperand> Create(const KernelRequest& request, size_t input,
                                              Packing packing);

  size_t scratch_bytes() const { return cached_ ? 0 : AlignUp(packing_.floats * sizeof(float)); }
  // Call once in a run, outside any parallel loop.
  const float* Get(const KernelArgs& args) const;

 private:
  PackedOperand(size_t input, Packing packing) : input_(input), packing_(std::move(packing)) {}

  size_t input_;
  Packing packing_;
  std::shared_ptr<const Buffer> cached_;
};

}  // namespace sennit::cpu

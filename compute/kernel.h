// One node, ready to run at one set of shapes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "compute/thread_pool.h"

namespace sennit {

// The addresses for one run. Tensors are dense and aligned to their element size only, and a kernel
// never touches a byte outside them.
struct KernelArgs {
  template <typename T>
  const T* input(size_t index) const {
    return index < inputs.size() ? static_cast<const T*>(inputs[index]) : nullptr;
  }
  template <typename T>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
  template <typename T>
  T* thread_scratch(int thread) const {
    return reinterpret_cast<T*>(first_thread_scratch + (thread * thread_scratch_stride));
  }

  // Null for an omitted input.
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  // Scratch memory is aligned to `kAlignment` and holds garbage at the start of each run.
  std::byte* scratch;
  std::byte* first_thread_scratch;
  size_t thread_scratch_stride;
  ThreadPool& pool;
};

// What the plan needs to know of a kernel.
struct KernelTraits {
  // For profiles, such as "avx512 indirect".
  std::string name;
  size_t scratch_bytes = 0;
  // For each thread of the grant.
  size_t thread_scratch_bytes = 0;
  // Inputs whose memory output 0 may take over, if it is as large and has no later reader.
  std::vector<size_t> in_place_inputs;
};

// What a backend makes of a node, and only that backend can run. Immutable, and shared by
// concurrent runs. All that depends on shapes and weights is settled when it is made. A node whose
// outputs are all empty gets none.
class CompiledNode {
 public:
  virtual ~CompiledNode() = default;

  const KernelTraits& traits() const { return traits_; }

 protected:
  KernelTraits traits_;
};

// Runs on the host's cores, with any number of threads.
class Kernel : public CompiledNode {
 public:
  // Fails only on bad element values, such as an index out of range.
  virtual absl::Status Run(const KernelArgs& args) const = 0;
};

}  // namespace sennit

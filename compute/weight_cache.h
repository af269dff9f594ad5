// Weights in the form that kernels read, shared by all the plans of a model.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/core/tensor.h"

namespace sennit {

// Keyed by weight and format, since the best format can depend on the input shape. Thread-safe.
class WeightCache {
 public:
  using Packer = absl::FunctionRef<void(std::span<std::byte> packed)>;

  // The `size` bytes that `pack` makes of `sources`, which are constants of the graph or empty. It
  // runs once for each `sources` and `format`, on zeroed memory, and then the sources' pages are
  // released. `format` must spell out all else that the result depends on.
  absl::StatusOr<std::shared_ptr<const Buffer>> Get(std::initializer_list<Tensor> sources,
                                                    std::string_view format, size_t size,
                                                    Packer pack);

  // The same for weights that live elsewhere, as on a device: keeps what `move` makes of the packed
  // bytes, which is of one type for each `format`.
  using Mover =
      absl::FunctionRef<absl::StatusOr<std::shared_ptr<const void>>(std::shared_ptr<Buffer>)>;
  absl::StatusOr<std::shared_ptr<const void>> GetMoved(std::initializer_list<Tensor> sources,
                                                       std::string_view format, size_t size,
                                                       Packer pack, Mover move);

  size_t resident_bytes() const;

 private:
  struct Entry {
    // Held so that the addresses in the key cannot be reused.
    std::vector<Tensor> sources;
    std::shared_ptr<const void> packed;
    size_t size = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace sennit

// The response cache: answers that are given again for the same inputs.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "scheduler/scheduler.h"

namespace sennit::server {

// One for all models. The least recently used entries make room. Thread-safe.
class ResponseCache {
 public:
  // `capacity` bounds the bytes of keys, outputs and bookkeeping together.
  explicit ResponseCache(size_t capacity) : capacity_(capacity) {}

  size_t capacity() const { return capacity_; }
  std::optional<std::vector<Tensor>> Find(std::string_view key);
  // Keeps a copy on the heap, since `outputs` may lie in shared memory that is needed again.
  void Store(std::string key, const std::vector<Tensor>& outputs);
  void DropKeysStartingWith(std::string_view prefix);

 private:
  struct Entry {
    std::string key;
    std::vector<Tensor> outputs;
    size_t bytes = 0;
  };

  // Needs the lock. `dropped` frees the entry later, outside it.
  void Drop(std::list<Entry>::iterator entry, std::list<Entry>& dropped);

  const size_t capacity_;
  std::mutex mutex_;
  // The most recently used is first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_;
  size_t bytes_ = 0;
};

// `model` behind the cache. A key is the inputs' every byte, so a hit is never a near miss. The
// entries are this object's alone, and go with it.
std::shared_ptr<Model> Cached(std::shared_ptr<Model> model, std::shared_ptr<ResponseCache> cache);

}  // namespace sennit::server

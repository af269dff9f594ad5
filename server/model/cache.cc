#include "server/model/cache.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "server/model/decorator.h"

namespace sennit::server {
namespace {

// What an entry, and each tensor in it, takes besides its elements: nodes, handles and alignment.
constexpr size_t kBookkeepingBytes = 256;

size_t FootprintOf(const std::vector<Tensor>& tensors) {
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.bytes().size() + kBookkeepingBytes;
  return bytes;
}

class CachedModel final : public Decorator, public std::enable_shared_from_this<CachedModel> {
 public:
  CachedModel(std::shared_ptr<Model> model, std::shared_ptr<ResponseCache> cache)
      : Decorator(std::move(model)), cache_(std::move(cache)) {}
  ~CachedModel() override { cache_->DropKeysStartingWith(prefix_); }

  void Infer(InferRequest request, InferCallback done) override {
    const Clock::time_point start = Clock::now();
    std::optional<std::string> key = KeyFor(request.inputs);
    auto outputs = key ? cache_->Find(*key) : std::nullopt;
    const std::chrono::nanoseconds lookup = Clock::now() - start;
    if (outputs) {
      return done(InferResult{.outputs = *std::move(outputs),
                              .timings = {.total = lookup},
                              .cache = InferResult::CacheUse{.hit = true, .time = lookup}});
    }
    inner().Infer(std::move(request),
                  [self = shared_from_this(), key = std::move(key), lookup,
                   done = std::move(done)](absl::StatusOr<InferResult> result) mutable {
                    if (result.ok()) self->NoteMiss(std::move(key), lookup, *result);
                    done(std::move(result));
                  });
  }

 private:
  using Clock = std::chrono::steady_clock;

  // None for inputs that the cache could never hold.
  std::optional<std::string> KeyFor(const std::vector<Tensor>& inputs) const {
    const size_t bytes = FootprintOf(inputs);
    if (bytes > cache_->capacity()) return std::nullopt;
    std::string key = prefix_;
    key.reserve(bytes);
    for (const Tensor& input : inputs) {
      absl::StrAppend(&key, static_cast<int>(input.type()), ToString(input.shape()));
      key.append(reinterpret_cast<const char*>(input.bytes().data()), input.bytes().size());
    }
    return key;
  }

  void NoteMiss(std::optional<std::string> key, std::chrono::nanoseconds lookup,
                InferResult& result) const {
    const Clock::time_point start = Clock::now();
    if (key) cache_->Store(*std::move(key), result.outputs);
    result.cache = {.hit = false, .time = lookup + (Clock::now() - start)};
  }

  static inline std::atomic<uint64_t> made_ = 0;

  const std::shared_ptr<ResponseCache> cache_;
  const std::string prefix_ = absl::StrCat(made_++, ":");
};

}  // namespace

std::optional<std::vector<Tensor>> ResponseCache::Find(std::string_view key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->outputs;
}

void ResponseCache::Store(std::string key, const std::vector<Tensor>& outputs) {
  Entry entry{.bytes = kBookkeepingBytes + key.capacity() + FootprintOf(outputs)};
  if (entry.bytes > capacity_) return;
  entry.key = std::move(key);
  for (const Tensor& output : outputs) {
    absl::StatusOr<Tensor> copy = Tensor::FromBytes(output.type(), output.shape(), output.bytes());
    if (!copy.ok()) return;
    entry.outputs.push_back(*std::move(copy));
  }
  std::list<Entry> dropped;
  const std::lock_guard lock(mutex_);
  if (by_key_.contains(entry.key)) return;
  while (bytes_ + entry.bytes > capacity_) Drop(std::prev(entries_.end()), dropped);
  bytes_ += entry.bytes;
  entries_.push_front(std::move(entry));
  by_key_.emplace(entries_.front().key, entries_.begin());
}

void ResponseCache::DropKeysStartingWith(std::string_view prefix) {
  std::list<Entry> dropped;
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->key.starts_with(prefix)) Drop(entry, dropped);
  }
}

void ResponseCache::Drop(std::list<Entry>::iterator entry, std::list<Entry>& dropped) {
  bytes_ -= entry->bytes;
  by_key_.erase(entry->key);
  dropped.splice(dropped.end(), entries_, entry);
}

std::shared_ptr<Model> Cached(std::shared_ptr<Model> model, std::shared_ptr<ResponseCache> cache) {
  return std::make_shared<CachedModel>(std::move(model), std::move(cache));
}

}  // namespace sennit::server

#include "server/model/ordered.h"

#include <list>
#include <mutex>
#include <optional>

#include "server/model/decorator.h"

namespace sennit::server {
namespace {

class OrderedModel final : public Decorator, public std::enable_shared_from_this<OrderedModel> {
 public:
  using Decorator::Decorator;

  void Infer(InferRequest request, InferCallback done) override {
    std::unique_lock lock(mutex_);
    const auto turn = turns_.insert(turns_.end(), {.done = std::move(done)});
    lock.unlock();
    inner().Infer(std::move(request),
                  [self = shared_from_this(), turn](absl::StatusOr<InferResult> result) {
                    self->Finish(turn, std::move(result));
                  });
  }

 private:
  struct Turn {
    InferCallback done;
    std::optional<InferResult> result;
  };

  void Finish(std::list<Turn>::iterator turn, absl::StatusOr<InferResult> result) {
    std::unique_lock lock(mutex_);
    if (result.ok()) {
      turn->result = *std::move(result);
    } else {
      Answer(turn, result.status(), lock);
    }
    // Two threads that both called back could overtake each other.
    if (std::exchange(answering_, true)) return;
    while (!turns_.empty() && turns_.front().result) {
      Answer(turns_.begin(), *std::move(turns_.front().result), lock);
    }
    answering_ = false;
  }

  // Lets go of the lock for the callback.
  void Answer(std::list<Turn>::iterator turn, absl::StatusOr<InferResult> result,
              std::unique_lock<std::mutex>& lock) {
    InferCallback done = std::move(turn->done);
    turns_.erase(turn);
    lock.unlock();
    std::exchange(done, nullptr)(std::move(result));
    lock.lock();
  }

  std::mutex mutex_;
  // In order of arrival.
  std::list<Turn> turns_;
  bool answering_ = false;
};

}  // namespace

std::shared_ptr<Model> Ordered(std::shared_ptr<Model> model) {
  return std::make_shared<OrderedModel>(std::move(model));
}

}  // namespace sennit::server

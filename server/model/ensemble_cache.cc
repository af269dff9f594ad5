#include "server/model/ensemble_cache.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "server/model/decorator.h"
#include "server/model/ensemble_plan.h"

namespace sennit::server {
namespace {

// Tells models apart without keeping them loaded.
using MemberIdentities = std::set<std::weak_ptr<const ServedModel>, std::owner_less<>>;

bool AreSameMembers(const MemberIdentities& a, const MemberIdentities& b) {
  return a.size() == b.size() &&
         std::ranges::all_of(a, [&](const auto& member) { return b.contains(member); });
}

class CachedEnsembleModel final : public Decorator {
 public:
  CachedEnsembleModel(const ServedModel& ensemble, FindModel find,
                      std::shared_ptr<ResponseCache> cache)
      : Decorator(ensemble.model),
        uncached_(ensemble.model),
        steps_(ensemble.config.ensemble_scheduling()),
        find_(std::move(find)),
        cache_(std::move(cache)) {}

  void Infer(InferRequest request, InferCallback done) override {
    MemberIdentities members;
    Collect(steps_, members);
    std::unique_lock lock(mutex_);
    if (!cached_ || !AreSameMembers(members, members_)) {
      members_ = std::move(members);
      cached_ = Cached(uncached_, cache_);
    }
    const std::shared_ptr<Model> cached = cached_;
    lock.unlock();
    cached->Infer(std::move(request), std::move(done));
  }

 private:
  void Collect(const inference::ModelEnsembling& steps, MemberIdentities& members) const {
    for (const auto& step : steps.step()) {
      const auto member = find_(step.model_name(), VersionOf(step));
      if (member.ok() && members.emplace(*member).second) {
        Collect((*member)->config.ensemble_scheduling(), members);
      }
    }
  }

  const std::shared_ptr<Model> uncached_;
  const inference::ModelEnsembling steps_;
  const FindModel find_;
  const std::shared_ptr<ResponseCache> cache_;

  std::mutex mutex_;
  // Those whose answers `cached_` holds.
  MemberIdentities members_;
  std::shared_ptr<Model> cached_;
};

}  // namespace

std::shared_ptr<Model> CachedEnsemble(const ServedModel& ensemble, FindModel find,
                                      std::shared_ptr<ResponseCache> cache) {
  return std::make_shared<CachedEnsembleModel>(ensemble, std::move(find), std::move(cache));
}

}  // namespace sennit::server

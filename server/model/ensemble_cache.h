// The response cache of an ensemble, whose answers depend on other models.
#pragma once

#include <memory>

#include "server/model/cache.h"
#include "server/model/ensemble.h"

namespace sennit::server {

// As `Cached`, but the entries go whenever a member, at any depth, is replaced or unloaded. The
// ensemble itself stays then, if it cannot be opened again.
std::shared_ptr<Model> CachedEnsemble(const ServedModel& ensemble, FindModel find,
                                      std::shared_ptr<ResponseCache> cache);

}  // namespace sennit::server

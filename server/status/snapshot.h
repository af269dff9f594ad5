// What the status page shows, as of one moment.
#pragma once

#include <chrono>
#include <string>

#include "server/repository/repository.h"

namespace sennit::server {

// JSON for the files in page/ alone, so it changes with them. Counts are totals since each model
// was loaded: the page keeps the history and works out rates, and the server keeps nothing for it.
std::string TakeSnapshot(const Repository& repository, const Scheduler& scheduler,
                         std::chrono::nanoseconds uptime);

}  // namespace sennit::server

// Frees models that no longer serve, so that the last request to hold one does not have to.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "server/model/served_model.h"

namespace sennit::server {

// Thread-safe.
class Reaper {
 public:
  Reaper();

  // Frees it at once if nothing else holds it, and otherwise later, on the reaper's thread.
  void Release(std::shared_ptr<const ServedModel> model);

 private:
  void Patrol(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<std::shared_ptr<const ServedModel>> held_;
  std::jthread thread_;
};

}  // namespace sennit::server

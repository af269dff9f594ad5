// A model that is made of other models of the repository.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "proto/model_config.pb.h"
#include "server/model/served_model.h"

namespace sennit::server {

// An empty `version` means the newest that serves. It must not block, and is called by an
// ensemble's `Infer`, `ready` and `trouble`.
using FindModel = std::function<absl::StatusOr<std::shared_ptr<const ServedModel>>(
    std::string_view name, std::string_view version)>;

struct Ensemble {
  // Each request finds its members as it arrives, and holds them until it is answered.
  std::shared_ptr<Model> model;
  // For each output, those of the member that makes it.
  std::vector<std::vector<std::string>> labels;
};

// Checks the steps against their members, which must be serving.
absl::StatusOr<Ensemble> OpenEnsemble(const std::string& name, const inference::ModelConfig& config,
                                      const FindModel& find);

}  // namespace sennit::server

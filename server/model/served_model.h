// One version of a model, as clients see it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "proto/model_config.pb.h"
#include "scheduler/scheduler.h"

namespace sennit::server {

class Statistics;

// Requests hold it, so a reload or unload never fails them.
struct ServedModel {
  // Those of the outputs that have any. None if they differ.
  std::vector<std::string> shared_labels() const;

  std::string name;
  int64_t version = 0;
  // Its signature is the one that the config presents.
  std::shared_ptr<Model> model;
  // With all that was left out filled in.
  inference::ModelConfig config;
  // Class names, for each output of the signature.
  std::vector<std::vector<std::string>> labels;
  // Every input and output starts with the batch axis.
  bool batched = false;
  // The repository sets it, and keeps it when the same version is reloaded.
  std::shared_ptr<Statistics> statistics;
};

}  // namespace sennit::server

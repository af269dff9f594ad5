// The base of models that do something around another's requests.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/scheduler.h"

namespace sennit::server {

// Passes on every question about the model.
class Decorator : public Model {
 public:
  explicit Decorator(std::shared_ptr<Model> inner) : inner_(std::move(inner)) {}

  const Signature& signature() const override { return inner_->signature(); }
  std::vector<PartitionInfo> partitions() const override { return inner_->partitions(); }
  const std::string& batching_obstacle() const override { return inner_->batching_obstacle(); }
  bool ready() const override { return inner_->ready(); }
  std::string trouble() const override { return inner_->trouble(); }
  size_t pending_requests() const override { return inner_->pending_requests(); }

 protected:
  Model& inner() const { return *inner_; }

 private:
  const std::shared_ptr<Model> inner_;
};

}  // namespace sennit::server

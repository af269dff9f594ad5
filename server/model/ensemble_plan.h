// An ensemble's steps, and how tensors flow between them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/core/signature.h"
#include "proto/model_config.pb.h"
#include "server/model/served_model.h"

namespace sennit::server {

// The model of each step.
using Members = std::vector<std::shared_ptr<const ServedModel>>;

// Empty for the newest.
std::string VersionOf(const inference::ModelEnsembling::Step& step);

// It knows members by name only, so it outlasts their reloads. Tensors are numbered, from the
// ensemble's inputs on.
struct EnsemblePlan {
  struct Link {
    // As the step's model calls it.
    std::string name;
    size_t tensor = 0;
  };
  struct Step {
    std::string model;
    std::string version;
    std::vector<Link> inputs;
    std::vector<Link> outputs;
  };

  // Fails on a tensor with no source or with two, and on steps that wait for each other.
  static absl::StatusOr<EnsemblePlan> Of(const inference::ModelConfig& config);

  // Whether the members have the tensors that it names, in types and shapes
  // that fit together.
  absl::Status Check(const Members& members) const;
  // "step 2 (model 'decoder')", counting from 1.
  std::string DescribeStep(size_t step) const;

  // What the steps see: that of the config, after any `reshape`.
  Signature signature;
  int64_t max_batch_size = 0;
  std::vector<Step> steps;
  // The names of the tensors.
  std::vector<std::string> tensors;
  // In the signature's order.
  std::vector<size_t> outputs;
};

// A batch of one passes between a model that batches and one that does not, by gaining or losing
// its first axis. Any other tensor is returned as it is.
Tensor FitBatchAxis(const Tensor& tensor, const TensorSpec& spec);

}  // namespace sennit::server

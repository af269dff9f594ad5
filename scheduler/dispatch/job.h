// One accepted request on its way through a model's stages.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "scheduler/dispatch/deployment.h"
#include "scheduler/scheduler.h"

namespace sennit {

// A tensor is kept until every stage that reads it has finished, so a lost stage runs again without
// those before it. Not thread-safe.
class Job {
 public:
  using Clock = std::chrono::steady_clock;

  // `model` also keeps the model loaded.
  Job(std::shared_ptr<const Deployment> model, InferRequest request, InferCallback done);

  const Deployment& model() const { return *model_; }
  Clock::time_point arrival() const { return arrival_; }
  InferTimings& timings() { return timings_; }

  // The stages whose inputs are all there, each returned only once.
  std::vector<size_t> TakeRunnableStages();
  std::vector<Tensor> InputsOf(size_t stage) const;
  // Moves the tensors that nothing will read again to `spent`.
  void FinishStage(size_t stage, std::vector<Tensor> outputs, std::vector<Tensor>& spent);
  bool finished() const { return stages_left_ == 0; }

  // Fixes the answer: the outputs if `status` is OK. Nothing but `Answer` changes the job after it.
  void Settle(absl::Status status) { outcome_ = std::move(status); }
  bool settled() const { return outcome_.has_value(); }
  // Calls back.
  void Answer();

 private:
  const std::shared_ptr<const Deployment> model_;
  const Clock::time_point arrival_ = Clock::now();
  InferCallback done_;
  std::vector<Tensor> slots_;
  std::vector<int> readers_left_;
  std::vector<bool> taken_;
  size_t stages_left_;
  InferTimings timings_;
  std::optional<absl::Status> outcome_;
};

}  // namespace sennit

#include "scheduler/dispatch/job.h"

#include <algorithm>

namespace sennit {

Job::Job(std::shared_ptr<const Deployment> model, InferRequest request, InferCallback done)
    : model_(std::move(model)),
      done_(std::move(done)),
      slots_(std::move(request.inputs)),
      readers_left_(model_->slot_readers),
      taken_(model_->stages.size()),
      stages_left_(model_->stages.size()) {
  slots_.resize(readers_left_.size());
}

std::vector<size_t> Job::TakeRunnableStages() {
  std::vector<size_t> runnable;
  const auto filled = [&](Slot slot) { return static_cast<bool>(slots_[slot]); };
  for (size_t stage = 0; stage < taken_.size(); ++stage) {
    const std::vector<Slot>& inputs = model_->stages[stage].input_slots;
    if (taken_[stage] || !std::all_of(inputs.begin(), inputs.end(), filled)) continue;
    taken_[stage] = true;
    runnable.push_back(stage);
  }
  return runnable;
}

std::vector<Tensor> Job::InputsOf(size_t stage) const {
  std::vector<Tensor> inputs;
  for (const Slot slot : model_->stages[stage].input_slots) inputs.push_back(slots_[slot]);
  return inputs;
}

void Job::FinishStage(size_t stage, std::vector<Tensor> outputs, std::vector<Tensor>& spent) {
  Slot next = model_->stages[stage].first_output_slot;
  for (Tensor& output : outputs) slots_[next++] = std::move(output);
  for (const Slot slot : model_->stages[stage].input_slots) {
    if (--readers_left_[slot] == 0) spent.push_back(std::exchange(slots_[slot], {}));
  }
  --stages_left_;
}

void Job::Answer() {
  const InferCallback done = std::exchange(done_, nullptr);
  if (outcome_ && !outcome_->ok()) return done(*outcome_);
  InferResult result{.timings = timings_};
  result.timings.total = Clock::now() - arrival_;
  for (const Slot slot : model_->output_slots) result.outputs.push_back(slots_[slot]);
  slots_.clear();
  done(std::move(result));
}

}  // namespace sennit

#include "scheduler/dispatch/job.h"

#include <algorithm>
#include <functional>

namespace sennit {

Job::Job(std::shared_ptr<const Deployment> deployment, std::vector<Piece> pieces)
    : deployment_(std::move(deployment)),
      pieces_(std::move(pieces)),
      inputs_(pieces_.front().ticket->inputs()),
      slots_(deployment_->slot_readers.size()),
      readers_left_(deployment_->slot_readers),
      taken_(deployment_->stages.size()),
      stages_left_(deployment_->stages.size()) {
  if (pieces_.size() == 1 && pieces_.front().whole()) return;
  for (const Piece& piece : pieces_) piece_inputs_.push_back(piece.ticket->inputs());
}

int64_t Job::rows() const {
  int64_t total = 0;
  for (const Piece& piece : pieces_) total += piece.rows;
  return total;
}

std::vector<size_t> Job::TakeRunnableStages() {
  std::vector<size_t> runnable;
  const auto filled = [&](Slot slot) { return slot < inputs_.size() || slots_[slot]; };
  for (size_t stage = 0; stage < taken_.size(); ++stage) {
    const std::vector<Slot>& inputs = deployment_->stages[stage].input_slots;
    if (taken_[stage] || !std::all_of(inputs.begin(), inputs.end(), filled)) continue;
    taken_[stage] = true;
    runnable.push_back(stage);
  }
  return runnable;
}

std::vector<Tensor> Job::InputsOf(size_t stage) const {
  std::vector<Tensor> inputs;
  for (const Slot slot : deployment_->stages[stage].input_slots) inputs.push_back(slots_[slot]);
  return inputs;
}

absl::Status Job::AddModelInputs(size_t stage, RegionPool& regions, std::vector<Tensor>& inputs) {
  std::call_once(join_once_, [&] { joined_ = JoinInputs(regions); });
  const std::vector<Slot>& slots = deployment_->stages[stage].input_slots;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i] < inputs_.size()) inputs[i] = inputs_[slots[i]];
  }
  return joined_;
}

absl::Status Job::JoinInputs(RegionPool& regions) {
  const auto sources = std::exchange(piece_inputs_, {});
  for (size_t i = 0; !sources.empty() && i < inputs_.size(); ++i) {
    if (!pieces_.front().ticket->batching().proof.batched_inputs[i]) continue;
    std::vector<Tensor> parts;
    for (size_t p = 0; p < pieces_.size(); ++p) {
      const Piece& piece = pieces_[p];
      SENNIT_ASSIGN_OR_RETURN(parts.emplace_back(), ViewRows(sources[p][i], piece.first_row,
                                                             piece.rows, piece.ticket->rows()));
    }
    SENNIT_ASSIGN_OR_RETURN(inputs_[i],
                            JoinRows(parts, std::bind_front(&RegionPool::Allocate, &regions)));
  }
  return absl::OkStatus();
}

void Job::FinishStage(size_t stage, std::vector<Tensor> outputs, std::vector<Tensor>& spent) {
  Slot next = deployment_->stages[stage].first_output_slot;
  for (Tensor& output : outputs) slots_[next++] = std::move(output);
  for (const Slot slot : deployment_->stages[stage].input_slots) {
    if (--readers_left_[slot] == 0) spent.push_back(std::exchange(slots_[slot], {}));
  }
  --stages_left_;
}

std::vector<Tensor> Job::Outputs() const {
  std::vector<Tensor> outputs;
  for (const Slot slot : deployment_->output_slots) {
    outputs.push_back(slot < inputs_.size() ? inputs_[slot] : slots_[slot]);
  }
  return outputs;
}

bool Job::OutputsHaveItsRows() const {
  return std::ranges::all_of(Outputs(), [total = rows()](const Tensor& output) {
    return output.rank() > 0 && output.shape().front() == total;
  });
}

absl::StatusOr<std::vector<std::vector<Tensor>>> Job::SplitOutputs() const {
  const std::vector<Tensor> outputs = Outputs();
  std::vector<std::vector<Tensor>> shares(pieces_.size(), outputs);
  if (pieces_.size() == 1 && pieces_.front().whole()) return shares;
  const int64_t total = rows();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!pieces_.front().ticket->batching().proof.batched_outputs[i]) continue;
    int64_t first = 0;
    for (size_t p = 0; p < pieces_.size(); ++p) {
      SENNIT_ASSIGN_OR_RETURN(shares[p][i], ViewRows(outputs[i], first, pieces_[p].rows, total));
      first += pieces_[p].rows;
    }
  }
  return shares;
}

bool Job::wanted() const {
  return !disbanded_ &&
         std::ranges::any_of(pieces_, [](const Piece& piece) { return !piece.ticket->settled(); });
}

}  // namespace sennit

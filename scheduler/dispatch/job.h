// One run of a model, on its way through the stages.
#pragma once

#include <mutex>
#include <vector>

#include "scheduler/dispatch/deployment.h"
#include "scheduler/dispatch/ticket.h"
#include "scheduler/ipc/region_pool.h"

namespace sennit {

// A tensor is kept until every stage that reads it has finished, so a lost stage runs again without
// those before it. Not thread-safe, except as noted.
class Job {
 public:
  // The pieces are of one model and can merge. They keep that model loaded.
  Job(std::shared_ptr<const Deployment> deployment, std::vector<Piece> pieces);

  const Deployment& deployment() const { return *deployment_; }
  const QueuedModel& model() const { return pieces_.front().ticket->model(); }
  const std::vector<Piece>& pieces() const { return pieces_; }
  int64_t rows() const;
  Ticket::Rank rank() const { return pieces_.front().ticket->rank(); }
  InferTimings& timings() { return timings_; }

  // The stages whose inputs are all there, each returned only once.
  std::vector<size_t> TakeRunnableStages();
  // Leaves gaps for the model's own inputs.
  std::vector<Tensor> InputsOf(size_t stage) const;
  // Fills those gaps. The first call may copy every piece's rows, so this one is thread-safe.
  absl::Status AddModelInputs(size_t stage, RegionPool& regions, std::vector<Tensor>& inputs);
  // Moves the tensors that nothing will read again to `spent`.
  void FinishStage(size_t stage, std::vector<Tensor> outputs, std::vector<Tensor>& spent);
  bool finished() const { return stages_left_ == 0; }
  // Once finished: whether every output has the job's rows on axis 0.
  bool OutputsHaveItsRows() const;
  // Once finished: the outputs of each piece.
  absl::StatusOr<std::vector<std::vector<Tensor>>> SplitOutputs() const;

  // Its pieces will run in other jobs.
  void Disband() { disbanded_ = true; }
  // Whether any request still waits for it.
  bool wanted() const;

 private:
  absl::Status JoinInputs(RegionPool& regions);
  std::vector<Tensor> Outputs() const;

  const std::shared_ptr<const Deployment> deployment_;
  const std::vector<Piece> pieces_;
  // Of each piece's whole request, until `inputs_` is made of them.
  std::vector<std::vector<Tensor>> piece_inputs_;
  std::once_flag join_once_;
  absl::Status joined_;
  // The first slots, which stay empty in `slots_`.
  std::vector<Tensor> inputs_;
  std::vector<Tensor> slots_;
  std::vector<int> readers_left_;
  std::vector<bool> taken_;
  size_t stages_left_;
  InferTimings timings_;
  bool disbanded_ = false;
};

}  // namespace sennit

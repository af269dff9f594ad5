#include "graph/core/status.h"
#include "server/protocol/control.h"
#include "server/repository/repository.h"

namespace sennit::server {
namespace {

void SetDuration(const Statistics::Tally& tally, inference::StatisticDuration* duration) {
  duration->set_count(tally.count);
  duration->set_ns(tally.time.count());
}

void SetCompute(const Statistics::ComputeTallies& tallies, auto& message) {
  SetDuration(tallies.input, message.mutable_compute_input());
  SetDuration(tallies.infer, message.mutable_compute_infer());
  SetDuration(tallies.output, message.mutable_compute_output());
}

void EncodeStatistics(const ServedModel& served, inference::ModelStatistics& message) {
  const Statistics::Totals totals = served.statistics->totals();
  message.set_name(served.name);
  message.set_version(std::to_string(served.version));
  message.set_last_inference(totals.last_request.time_since_epoch() / std::chrono::milliseconds(1));
  message.set_inference_count(totals.rows);
  message.set_execution_count(totals.runs);
  inference::InferStatistics& stages = *message.mutable_inference_stats();
  SetDuration(totals.success, stages.mutable_success());
  SetDuration(totals.failure, stages.mutable_fail());
  SetDuration(totals.queue, stages.mutable_queue());
  SetDuration(totals.cache_hit, stages.mutable_cache_hit());
  SetDuration(totals.cache_miss, stages.mutable_cache_miss());
  SetCompute(totals.compute, stages);
  for (const auto& [rows, tallies] : totals.batches) {
    inference::InferBatchStatistics& batch = *message.add_batch_stats();
    batch.set_batch_size(rows);
    SetCompute(tallies, batch);
  }
}

}  // namespace

absl::StatusOr<inference::ModelStatisticsResponse> Control::ModelStatistics(
    const inference::ModelStatisticsRequest& request) const {
  inference::ModelStatisticsResponse response;
  SENNIT_ASSIGN_OR_RETURN(const auto models,
                          request.name().empty()
                              ? repository_.served()
                              : repository_.FindAll(request.name(), request.version()));
  for (const auto& served : models) EncodeStatistics(*served, *response.add_model_stats());
  return response;
}

}  // namespace sennit::server

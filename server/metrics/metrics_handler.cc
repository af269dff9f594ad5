#include "server/metrics/metrics_handler.h"

#include <map>
#include <set>
#include <utility>

#include "server/metrics/scrape.h"
#include "server/metrics/triton_metrics.h"

namespace sennit::server {
namespace {

MetricLabels LabelsOf(const auto& model) {
  return {{"model", model.name}, {"version", std::to_string(model.version)}};
}

void AddReadiness(const MetricLabels& labels, bool ready, Scrape& scrape) {
  scrape.Gauge("sennit_model_ready", "1 if the model can run requests", labels, ready);
}

void AddModel(const ServedModel& served, Scrape& scrape) {
  const MetricLabels labels = LabelsOf(served);
  const Statistics::Totals totals = served.statistics->totals();
  AddTritonModelMetrics(totals, served.model->pending_requests(), labels, scrape);
  AddReadiness(labels, served.model->ready(), scrape);
  scrape.Distribution("sennit_request_duration_seconds", "Latency of successful requests", labels,
                      totals.latencies);
  scrape.Distribution("sennit_queue_duration_seconds", "Their time waiting for workers", labels,
                      totals.waits);
  scrape.Distribution("sennit_batch_size", "Rows in a run of the model", labels,
                      totals.batch_sizes);
}

// Returns the names of those that serve. The others get no series unless a load has failed.
std::set<std::string> AddModels(const Repository& repository, Scrape& scrape) {
  std::set<std::string> names;
  std::set<std::pair<std::string, int64_t>> versions;
  for (const auto& served : repository.served()) {
    AddModel(*served, scrape);
    names.insert(served->name);
    versions.emplace(served->name, served->version);
  }
  std::map<std::string, uint64_t> failures;
  for (const ModelListing& listing : repository.List()) {
    const bool serves = versions.contains({listing.name, listing.version});
    if (!serves && listing.load_failures == 0) continue;
    if (!serves) AddReadiness(LabelsOf(listing), false, scrape);
    failures[listing.name] = listing.load_failures;
  }
  for (const auto& [name, count] : failures) {
    scrape.Counter("sennit_model_load_failures_total", "Failed loads of any version of the model",
                   {{"model", name}}, count);
  }
  return names;
}

void AddWorker(const WorkerInfo& worker, Scrape& scrape) {
  const MetricLabels labels = {{"worker", std::to_string(worker.id)}};
  for (const WorkerState state :
       {WorkerState::kStarting, WorkerState::kReady, WorkerState::kRestarting,
        WorkerState::kUnreachable, WorkerState::kDraining}) {
    scrape.Gauge("sennit_worker_state", "1 for the state that the worker is in",
                 {labels.front(), {"state", std::string(ToString(state))}}, worker.state == state);
  }
  scrape.Counter("sennit_worker_restarts_total", "Times the worker was started again", labels,
                 worker.restarts);
  scrape.Gauge("sennit_worker_pool_bytes", "Working memory that the worker keeps for runs", labels,
               worker.pooled_bytes);
}

void AddSharedPool(const SharedMemoryUse& use, Scrape& scrape) {
  for (const auto& [state, bytes] : {std::pair{"busy", use.busy_bytes}, {"idle", use.idle_bytes}}) {
    scrape.Gauge("sennit_transfer_pool_bytes", "Memory that carries tensors to local workers",
                 {{"state", state}}, bytes);
  }
}

void AddPartition(const Monitor::Partition& partition, const Monitor::Work& work, Scrape& scrape) {
  const MetricLabels labels = {{"model", partition.model},
                               {"partition", std::to_string(partition.index)}};
  scrape.Distribution("sennit_partition_compute_duration_seconds", "A batch's time in its worker",
                      labels, work.compute);
  scrape.Distribution("sennit_partition_transfer_duration_seconds",
                      "A batch's time on the way to its worker and back", labels, work.transfer);
  for (const auto& [worker, tally] : work.by_worker) {
    MetricLabels placed = labels;
    placed.push_back({"worker", std::to_string(worker)});
    scrape.Counter("sennit_partition_batches_total", "Batches that a partition ran on a worker",
                   placed, tally.count);
    scrape.Counter("sennit_partition_compute_seconds_total", "Time in those batches", placed,
                   Seconds(tally.time));
  }
}

constexpr std::string_view kLivePath = "/v2/health/live";
constexpr std::string_view kReadyPath = "/v2/health/ready";

}  // namespace

std::optional<HttpResponse> MetricsHandler::Screen(const HttpRequest& head) const {
  if (head.path != "/metrics" && head.path != "/metrics/" && head.path != kLivePath &&
      head.path != kReadyPath) {
    return ErrorResponse(404, "this port serves only /metrics and the health checks");
  }
  if (head.method == "GET") return std::nullopt;
  HttpResponse refusal = ErrorResponse(405, "this port takes only GET");
  refusal.headers.emplace_back("Allow", "GET, HEAD");
  return refusal;
}

void MetricsHandler::Handle(HttpRequest request, Responder respond) {
  if (request.path == kLivePath || request.path == kReadyPath) {
    const bool healthy = request.path == kLivePath || repository_.ready();
    return respond(healthy ? HttpResponse{.body = "{}"} : ErrorResponse(400, "not ready"));
  }
  Scrape scrape;
  monitor_.KeepOnly(AddModels(repository_, scrape));
  for (const auto& [partition, work] : monitor_.work()) AddPartition(partition, work, scrape);
  for (const WorkerInfo& worker : scheduler_.workers()) AddWorker(worker, scrape);
  AddSharedPool(scheduler_.shared_memory(), scrape);
  AddTritonHostMetrics(cpu_, scrape);
  respond({.content_type = "text/plain; version=0.0.4; charset=utf-8",
           .body = std::move(scrape).Text()});
}

}  // namespace sennit::server

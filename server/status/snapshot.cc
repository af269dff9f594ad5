#include "server/status/snapshot.h"

#include <optional>
#include <vector>

#include "scheduler/partition/memory.h"
#include "server/http/json_object.h"
#include "server/log.h"

namespace sennit::server {
namespace {

JsonObject DescribeCounts(const Statistics::Totals& totals) {
  return JsonObject()
      .Add("successes", totals.success.count)
      .Add("failures", totals.failure.count)
      .Add("rows", totals.rows)
      .Add("runs", totals.runs)
      .Add("latencies", totals.latencies.counts);
}

JsonObject DescribeServing(const ServedModel& served) {
  std::vector<std::string> steps;
  for (const auto& step : served.config.ensemble_scheduling().step()) {
    steps.push_back(step.model_name());
  }
  return JsonObject()
      .Add("partitions", served.model->partitions().size())
      .Add("steps", steps)
      .Add("pending", served.model->pending_requests())
      .Add("counts", DescribeCounts(served.statistics->totals()));
}

JsonObject DescribeListing(const ModelListing& listing, const Repository& repository) {
  const auto served = repository.Find(listing.name, std::to_string(listing.version));
  return JsonObject()
      .Add("name", listing.name)
      .Add("version", listing.version)
      .Add("state", listing.state)
      .Add("reason", listing.reason)
      .Add("load_failures", listing.load_failures)
      .Add("serving", served.ok() ? std::optional(DescribeServing(**served)) : std::nullopt);
}

JsonObject DescribeWorker(const WorkerInfo& worker) {
  return JsonObject()
      .Add("id", worker.id)
      .Add("state", ToString(worker.state))
      .Add("backend", Printable(worker.backend))
      .Add("device", Printable(worker.device))
      .Add("address", worker.address)
      .Add("pid", worker.pid)
      .Add("running", worker.running)
      .Add("restarts", worker.restarts)
      .Add("pool", FormatBytes(worker.pooled_bytes));
}

}  // namespace

std::string TakeSnapshot(const Repository& repository, const Scheduler& scheduler,
                         std::chrono::nanoseconds uptime) {
  std::vector<JsonObject> models;
  for (const ModelListing& listing : repository.List()) {
    models.push_back(DescribeListing(listing, repository));
  }
  std::vector<JsonObject> workers;
  for (const WorkerInfo& worker : scheduler.workers()) workers.push_back(DescribeWorker(worker));
  return JsonObject::Write(JsonObject()
                               .Add("version", SENNIT_VERSION)
                               .Add("ready", repository.ready())
                               .Add("uptime", Seconds(uptime))
                               .Add("latency_bounds", kSecondsBounds)
                               .Add("models", models)
                               .Add("workers", workers));
}

}  // namespace sennit::server

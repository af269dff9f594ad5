#include "server/metrics/metrics_endpoint.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <limits>
#include <stdexcept>
#include <utility>

#include "graph/core/status.h"

namespace sennit::server {
namespace {

using MetricLabels = std::vector<prometheus::ClientMetric::Label>;
using prometheus::MetricType;

double Seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

// The samples of one scrape, gathered into families.
class Scrape {
 public:
  prometheus::ClientMetric& Add(MetricType type, const char* name, const char* help,
                                MetricLabels labels) {
    prometheus::MetricFamily& family =
        families_.try_emplace(name, prometheus::MetricFamily{name, help, type, {}}).first->second;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(labels);
    return metric;
  }
  void Counter(const char* name, const char* help, const MetricLabels& labels, auto value) {
    Add(MetricType::Counter, name, help, labels).counter.value = static_cast<double>(value);
  }
  void Gauge(const char* name, const char* help, const MetricLabels& labels, auto value) {
    Add(MetricType::Gauge, name, help, labels).gauge.value = static_cast<double>(value);
  }

  std::vector<prometheus::MetricFamily> Finish() && {
    std::vector<prometheus::MetricFamily> families;
    families.reserve(families_.size());
    for (auto& [name, family] : families_) families.push_back(std::move(family));
    return families;
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

void AddTritonCounters(const Statistics::Totals& totals, const MetricLabels& labels,
                       Scrape& scrape) {
  scrape.Counter("nv_inference_request_success", "Successful requests", labels, totals.successes);
  scrape.Counter("nv_inference_count", "Batch rows computed", labels, totals.rows);
  scrape.Counter("nv_inference_exec_count", "Runs of the model", labels, totals.runs);
  for (const auto& [reason, count] : {std::pair{"REJECTED", totals.rejections},
                                      {"CANCELED", totals.cancellations},
                                      {"BACKEND", totals.backend_failures},
                                      {"OTHER", totals.other_failures}}) {
    MetricLabels with_reason = labels;
    with_reason.push_back({"reason", reason});
    scrape.Counter("nv_inference_request_failure", "Failed requests", with_reason, count);
  }
  const auto add_time = [&](const char* name, const char* help, std::chrono::nanoseconds time) {
    scrape.Counter(name, help, labels, time / std::chrono::microseconds(1));
  };
  const RequestTimes& times = totals.times;
  add_time("nv_inference_request_duration_us", "Time in successful requests", times.total);
  add_time("nv_inference_queue_duration_us", "Time waiting for a worker", times.queue);
  add_time("nv_inference_compute_input_duration_us", "Time staging inputs", times.input);
  add_time("nv_inference_compute_infer_duration_us", "Time computing", times.compute);
  add_time("nv_inference_compute_output_duration_us", "Time on outputs", times.output);
}

prometheus::ClientMetric::Histogram LatencyHistogram(const Statistics::Totals& totals) {
  prometheus::ClientMetric::Histogram histogram;
  histogram.sample_sum = Seconds(totals.times.total);
  for (size_t i = 0; i < totals.latencies.size(); ++i) {
    histogram.sample_count += totals.latencies[i];
    histogram.bucket.push_back(
        {histogram.sample_count, i < kLatencyBoundSeconds.size()
                                     ? kLatencyBoundSeconds[i]
                                     : std::numeric_limits<double>::infinity()});
  }
  return histogram;
}

void AddModel(const ServedModel& served, Scrape& scrape) {
  const MetricLabels labels = {{"model", served.name}, {"version", std::to_string(served.version)}};
  const Statistics::Totals totals = served.statistics->totals();
  AddTritonCounters(totals, labels, scrape);
  scrape.Gauge("nv_inference_pending_request_count", "Requests accepted and not yet answered",
               labels, served.model->pending_requests());
  scrape
      .Add(MetricType::Histogram, "sennit_request_duration_seconds",
           "Latency of successful requests", labels)
      .histogram = LatencyHistogram(totals);
}

void AddWorker(const WorkerInfo& worker, Scrape& scrape) {
  const MetricLabels labels = {{"worker", std::to_string(worker.id)}};
  scrape.Gauge("sennit_worker_ready", "1 if the worker can run batches", labels,
               worker.state == WorkerState::kReady);
  scrape.Counter("sennit_worker_restarts_total", "Times the worker was started again", labels,
                 worker.restarts);
}

void AddWork(const Monitor::Placement& placement, const Monitor::Work& work, Scrape& scrape) {
  const MetricLabels labels = {{"model", placement.model},
                               {"partition", std::to_string(placement.partition)},
                               {"worker", std::to_string(placement.worker)}};
  scrape.Counter("sennit_partition_batches_total", "Batches that a partition ran on a worker",
                 labels, work.batches);
  scrape.Counter("sennit_partition_compute_seconds_total", "Time in those batches", labels,
                 Seconds(work.compute));
}

class Collector final : public prometheus::Collectable {
 public:
  Collector(const Repository& repository, const Scheduler& scheduler, Monitor& monitor)
      : repository_(repository), scheduler_(scheduler), monitor_(monitor) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    Scrape scrape;
    for (const auto& served : repository_.served()) AddModel(*served, scrape);
    for (const WorkerInfo& worker : scheduler_.workers()) AddWorker(worker, scrape);
    monitor_.Forget([&](const std::string& model) { return !repository_.Find(model).ok(); });
    for (const auto& [placement, work] : monitor_.work()) AddWork(placement, work, scrape);
    return std::move(scrape).Finish();
  }

 private:
  const Repository& repository_;
  const Scheduler& scheduler_;
  Monitor& monitor_;
};

}  // namespace

MetricsEndpoint::MetricsEndpoint() = default;

MetricsEndpoint::~MetricsEndpoint() = default;

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const std::string& address, const Repository& repository, const Scheduler& scheduler,
    Monitor& monitor) {
  std::unique_ptr<MetricsEndpoint> endpoint(new MetricsEndpoint());
  try {
    endpoint->exposer_ = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::runtime_error&) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "cannot listen for metrics on %s; if the port is taken, choose another with "
                 "--metrics-port",
                 address);
  }
  endpoint->collector_ = std::make_shared<Collector>(repository, scheduler, monitor);
  endpoint->exposer_->RegisterCollectable(endpoint->collector_);
  return endpoint;
}

int MetricsEndpoint::port() const { return exposer_->GetListeningPorts().front(); }

}  // namespace sennit::server

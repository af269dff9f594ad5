#include "server/metrics/triton_metrics.h"

#include <utility>

namespace sennit::server {

void AddTritonModelMetrics(const Statistics::Totals& totals, size_t pending_requests,
                           const MetricLabels& labels, Scrape& scrape) {
  const auto count = [&](const char* name, const char* help, uint64_t value) {
    scrape.Counter(name, help, labels, value);
  };
  count("nv_inference_request_success", "Successful requests", totals.success.count);
  count("nv_inference_count", "Batch rows computed", totals.rows);
  count("nv_inference_exec_count", "Runs of the model", totals.runs);
  count("nv_cache_num_hits_per_model", "Requests that the cache answered", totals.cache_hit.count);
  count("nv_cache_num_misses_per_model", "Requests that it could not", totals.cache_miss.count);

  for (const auto& [reason, name] : {std::pair{FailureReason::kRejected, "REJECTED"},
                                     {FailureReason::kCancelled, "CANCELED"},
                                     {FailureReason::kBackend, "BACKEND"},
                                     {FailureReason::kOther, "OTHER"}}) {
    MetricLabels with_reason = labels;
    with_reason.push_back({"reason", name});
    scrape.Counter("nv_inference_request_failure", "Failed requests", with_reason,
                   totals.failures.at(static_cast<size_t>(reason)));
  }

  const auto time = [&](const char* name, const char* help, const Statistics::Tally& tally) {
    count(name, help, tally.time / std::chrono::microseconds(1));
  };
  time("nv_inference_request_duration_us", "Time in successful requests", totals.success);
  time("nv_inference_queue_duration_us", "Time waiting for a worker", totals.queue);
  time("nv_inference_compute_input_duration_us", "Time staging inputs", totals.compute.input);
  time("nv_inference_compute_infer_duration_us", "Time computing", totals.compute.infer);
  time("nv_inference_compute_output_duration_us", "Time on outputs", totals.compute.output);
  time("nv_cache_hit_duration_per_model", "Microseconds in the cache on hits", totals.cache_hit);
  time("nv_cache_miss_duration_per_model", "Microseconds in the cache on misses",
       totals.cache_miss);

  scrape.Gauge("nv_inference_pending_request_count", "Requests accepted and not yet answered",
               labels, pending_requests);
  scrape.Gauge("nv_model_load_duration_secs", "How long the last load took", labels,
               Seconds(totals.load_time));
}

void AddTritonHostMetrics(CpuMeter& cpu, Scrape& scrape) {
  scrape.Gauge("nv_cpu_utilization", "The busy share of the machine's cores", {}, cpu.Read());
  const HostMemory memory = ReadHostMemory();
  scrape.Gauge("nv_cpu_memory_total_bytes", "The machine's memory", {}, memory.total_bytes);
  scrape.Gauge("nv_cpu_memory_used_bytes", "The machine's memory in use", {}, memory.used_bytes);
}

}  // namespace sennit::server

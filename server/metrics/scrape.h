// One reading of the metrics, on its way to Prometheus's text format.
#pragma once

#include <prometheus/metric_family.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/metrics/histogram.h"

namespace sennit::server {

using MetricLabels = std::vector<prometheus::ClientMetric::Label>;

// Gathers samples, in any order, into families. Label values may be any text.
class Scrape {
 public:
  void Counter(const char* name, const char* help, const MetricLabels& labels, auto value) {
    Add(prometheus::MetricType::Counter, name, help, labels).counter.value =
        static_cast<double>(value);
  }
  void Gauge(const char* name, const char* help, const MetricLabels& labels, auto value) {
    Add(prometheus::MetricType::Gauge, name, help, labels).gauge.value = static_cast<double>(value);
  }
  template <const auto& Bounds>
  void Distribution(const char* name, const char* help, const MetricLabels& labels,
                    const Histogram<Bounds>& histogram) {
    Add(prometheus::MetricType::Histogram, name, help, labels).histogram =
        Cumulative(Bounds, histogram.counts, histogram.sum);
  }

  std::string Text() &&;

 private:
  static prometheus::ClientMetric::Histogram Cumulative(std::span<const double> bounds,
                                                        std::span<const uint64_t> counts,
                                                        double sum);
  prometheus::ClientMetric& Add(prometheus::MetricType type, const char* name, const char* help,
                                MetricLabels labels);

  std::map<std::string_view, prometheus::MetricFamily> families_;
};

}  // namespace sennit::server

#include "server/metrics/scrape.h"

#include <prometheus/text_serializer.h>

#include <limits>
#include <utility>

#include "server/log.h"

namespace sennit::server {

std::string Scrape::Text() && {
  std::vector<prometheus::MetricFamily> families;
  families.reserve(families_.size());
  for (auto& [name, family] : families_) families.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(families);
}

prometheus::ClientMetric::Histogram Scrape::Cumulative(std::span<const double> bounds,
                                                       std::span<const uint64_t> counts,
                                                       double sum) {
  prometheus::ClientMetric::Histogram histogram;
  histogram.sample_sum = sum;
  for (size_t i = 0; i < counts.size(); ++i) {
    histogram.sample_count += counts[i];
    histogram.bucket.push_back(
        {histogram.sample_count,
         i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
  return histogram;
}

prometheus::ClientMetric& Scrape::Add(prometheus::MetricType type, const char* name,
                                      const char* help, MetricLabels labels) {
  prometheus::MetricFamily& family = families_[name];
  if (family.metric.empty()) family = {name, help, type, {}};
  // One value that is not UTF-8 would make Prometheus refuse the whole scrape.
  for (auto& label : labels) label.value = Printable(label.value);
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  return metric;
}

}  // namespace sennit::server

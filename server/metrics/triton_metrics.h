// The metrics that have Triton's names, labels and types, so that its dashboards work.
#pragma once

#include "server/metrics/host_load.h"
#include "server/metrics/scrape.h"
#include "server/metrics/statistics.h"

namespace sennit::server {

void AddTritonModelMetrics(const Statistics::Totals& totals, size_t pending_requests,
                           const MetricLabels& labels, Scrape& scrape);
void AddTritonHostMetrics(CpuMeter& cpu, Scrape& scrape);

}  // namespace sennit::server

#include "server/plan/wording.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "scheduler/partition/memory.h"
#include "server/log.h"

namespace sennit::server {
namespace {

std::string FormatFlops(double flops) {
  if (flops >= 1e9) return absl::StrFormat("%.2f GFLOP", flops / 1e9);
  if (flops >= 1e6) return absl::StrFormat("%.2f MFLOP", flops / 1e6);
  return absl::StrFormat("%.0f FLOP", flops);
}

std::string WordHostReason(const PartitionInfo::HostReason& host) {
  const auto named = std::span(host.nodes).first(std::min<size_t>(host.nodes.size(), 3));
  const size_t more = host.nodes.size() - named.size();
  return Printable(absl::StrFormat("%s%s: %s", absl::StrJoin(named, ", "),
                                   more > 0 ? absl::StrFormat(" and %d more", more) : "",
                                   host.reason));
}

std::string WordWorkers(const PartitionInfo& partition) {
  if (partition.workers.empty()) return "no worker";
  return absl::StrFormat("worker%s %s", partition.workers.size() == 1 ? "" : "s",
                         absl::StrJoin(partition.workers, ", "));
}

std::vector<std::string> WordFacts(const PartitionInfo& partition, double share) {
  std::vector<std::string> facts = {
      absl::StrFormat("cost    %s (%.0f%%) in %d node(s)", FormatFlops(partition.flops),
                      100 * share, partition.nodes.size()),
      absl::StrFormat("memory  about %s; weights %s, arena %s", FormatBytes(partition.memory_bytes),
                      FormatBytes(partition.weight_bytes), FormatBytes(partition.arena_bytes))};
  if (partition.nodes.empty()) return facts;
  facts.push_back("first   " + Printable(partition.nodes.front()));
  facts.push_back("last    " + Printable(partition.nodes.back()));
  for (const PartitionInfo::HostReason& host : partition.host_reasons) {
    facts.push_back("on cpu  " + WordHostReason(host));
  }
  return facts;
}

}  // namespace

PlanWording WordPlan(std::string_view name, int64_t version,
                     std::span<const PartitionInfo> partitions,
                     std::string_view batching_obstacle) {
  double flops = 0;
  for (const PartitionInfo& partition : partitions) flops += partition.flops;
  PlanWording wording{
      .title = absl::StrFormat("%s version %d: %s in %d partition(s)", Printable(name), version,
                               FormatFlops(flops), partitions.size()),
      .batching = batching_obstacle.empty()
                      ? "Requests can be batched"
                      : "Requests are not batched: " + Printable(batching_obstacle)};
  for (const PartitionInfo& partition : partitions) {
    PlanWording::Partition words{
        .heading = absl::StrFormat("Partition %d: %s, on %s", wording.partitions.size(),
                                   Printable(partition.backend), WordWorkers(partition)),
        .share = flops > 0 ? partition.flops / flops : 0};
    words.facts = WordFacts(partition, words.share);
    if (!partition.cut_reason.empty()) {
      words.cut = absl::StrFormat("Cut, passing %s: %s", FormatBytes(partition.received_bytes),
                                  Printable(partition.cut_reason));
    }
    wording.partitions.push_back(std::move(words));
  }
  return wording;
}

}  // namespace sennit::server

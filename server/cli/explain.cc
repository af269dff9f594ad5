#include <algorithm>

#include "graph/core/status.h"
#include "server/cli/commands.h"
#include "server/cli/table.h"
#include "server/plan/wording.h"

namespace sennit::cli {
namespace {

using server::PlanWording;

PlanWording WordExplanation(std::string_view name, const Client::Explanation& plan) {
  std::vector<PartitionInfo> partitions;
  for (const Client::Partition& partition : plan.partitions) {
    partitions.push_back({.backend = partition.backend,
                          .workers = partition.workers,
                          .nodes = partition.nodes,
                          .flops = partition.flops,
                          .weight_bytes = partition.weight_bytes,
                          .arena_bytes = partition.arena_bytes,
                          .memory_bytes = partition.memory_bytes,
                          .received_bytes = partition.received_bytes,
                          .cut_reason = partition.cut_reason});
    for (const Client::HostReason& host : partition.host_reasons) {
      partitions.back().host_reasons.push_back({host.reason, host.nodes});
    }
  }
  return server::WordPlan(name, plan.version, partitions, plan.batching_obstacle);
}

void PrintPlan(const PlanWording& plan) {
  absl::PrintF("%s\n%s\n", plan.title, plan.batching);
  for (const PlanWording::Partition& partition : plan.partitions) {
    if (!partition.cut.empty()) absl::PrintF("\n%s\n", partition.cut);
    absl::PrintF("\n%s\n", partition.heading);
    for (const std::string& fact : partition.facts) absl::PrintF("  %s\n", fact);
  }
}

std::optional<std::string> NullIfEmpty(const std::string& reason) {
  return reason.empty() ? std::nullopt : std::optional(reason);
}

JsonObject PartitionAsJson(const Client::Partition& partition) {
  std::vector<JsonObject> host_reasons;
  for (const Client::HostReason& host : partition.host_reasons) {
    host_reasons.emplace_back().Add("reason", host.reason).Add("nodes", host.nodes);
  }
  return JsonObject()
      .Add("backend", partition.backend)
      .Add("workers", partition.workers)
      .Add("nodes", partition.nodes)
      .Add("flops", partition.flops)
      .Add("weight_bytes", partition.weight_bytes)
      .Add("arena_bytes", partition.arena_bytes)
      .Add("memory_bytes", partition.memory_bytes)
      .Add("received_bytes", partition.received_bytes)
      .Add("cut_reason", NullIfEmpty(partition.cut_reason))
      .Add("host_reasons", host_reasons);
}

void PrintPlanAsJson(const Client::Explanation& plan) {
  std::vector<JsonObject> partitions(plan.partitions.size());
  std::ranges::transform(plan.partitions, partitions.begin(), PartitionAsJson);
  PrintJson(JsonObject()
                .Add("version", plan.version)
                .Add("batching_obstacle", NullIfEmpty(plan.batching_obstacle))
                .Add("partitions", partitions));
}

}  // namespace

absl::Status Explain(const Client& client, const ExplainOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const Client::Explanation plan, client.Explain(options.model));
  if (options.format == "json") {
    PrintPlanAsJson(plan);
  } else if (options.format == "svg") {
    absl::PrintF("%s", server::DrawPlan(WordExplanation(options.model, plan)));
  } else {
    PrintPlan(WordExplanation(options.model, plan));
  }
  return absl::OkStatus();
}

}  // namespace sennit::cli

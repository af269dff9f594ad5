#include <algorithm>
#include <span>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "scheduler/partition/memory.h"
#include "server/cli/commands.h"
#include "server/cli/explanation.h"
#include "server/cli/table.h"
#include "server/log.h"

namespace sennit::cli {
namespace {

std::string FormatFlops(double flops) {
  if (flops >= 1e9) return absl::StrFormat("%.2f GFLOP", flops / 1e9);
  if (flops >= 1e6) return absl::StrFormat("%.2f MFLOP", flops / 1e6);
  return absl::StrFormat("%.0f FLOP", flops);
}

std::string WordHostReason(const Client::HostReason& host) {
  const auto named = std::span(host.nodes).first(std::min<size_t>(host.nodes.size(), 3));
  const size_t more = host.nodes.size() - named.size();
  return server::Printable(absl::StrFormat("%s%s: %s", absl::StrJoin(named, ", "),
                                           more > 0 ? absl::StrFormat(" and %d more", more) : "",
                                           host.reason));
}

std::string WordWorkers(const Client::Partition& partition) {
  if (partition.workers.empty()) return "no worker";
  return absl::StrFormat("worker%s %s", partition.workers.size() == 1 ? "" : "s",
                         absl::StrJoin(partition.workers, ", "));
}

std::vector<std::string> WordFacts(const Client::Partition& partition, double share) {
  std::vector<std::string> facts = {
      absl::StrFormat("cost    %s (%.0f%%) in %d node(s)", FormatFlops(partition.flops),
                      100 * share, partition.nodes.size()),
      absl::StrFormat("memory  about %s; weights %s, arena %s", FormatBytes(partition.memory_bytes),
                      FormatBytes(partition.weight_bytes), FormatBytes(partition.arena_bytes))};
  if (partition.nodes.empty()) return facts;
  facts.push_back("first   " + server::Printable(partition.nodes.front()));
  facts.push_back("last    " + server::Printable(partition.nodes.back()));
  for (const Client::HostReason& host : partition.host_reasons) {
    facts.push_back("on cpu  " + WordHostReason(host));
  }
  return facts;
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

PlanWording WordPlan(std::string_view name, const Client::Explanation& plan) {
  double flops = 0;
  for (const Client::Partition& partition : plan.partitions) flops += partition.flops;
  PlanWording wording{
      .title = absl::StrFormat("%s version %d: %s in %d partition(s)", server::Printable(name),
                               plan.version, FormatFlops(flops), plan.partitions.size()),
      .batching = plan.batching_obstacle.empty()
                      ? "Requests can be batched"
                      : "Requests are not batched: " + server::Printable(plan.batching_obstacle)};
  for (const Client::Partition& partition : plan.partitions) {
    PlanWording::Partition words{
        .heading = absl::StrFormat("Partition %d: %s, on %s", wording.partitions.size(),
                                   server::Printable(partition.backend), WordWorkers(partition)),
        .share = flops > 0 ? partition.flops / flops : 0};
    words.facts = WordFacts(partition, words.share);
    if (!partition.cut_reason.empty()) {
      words.cut = absl::StrFormat("Cut, passing %s: %s", FormatBytes(partition.received_bytes),
                                  server::Printable(partition.cut_reason));
    }
    wording.partitions.push_back(std::move(words));
  }
  return wording;
}

absl::Status Explain(const Client& client, const ExplainOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const Client::Explanation plan, client.Explain(options.model));
  if (options.format == "json") {
    PrintPlanAsJson(plan);
  } else if (options.format == "svg") {
    absl::PrintF("%s", DrawPlan(WordPlan(options.model, plan)));
  } else {
    PrintPlan(WordPlan(options.model, plan));
  }
  return absl::OkStatus();
}

}  // namespace sennit::cli

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <span>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "scheduler/partition/memory.h"
#include "server/cli/commands.h"
#include "server/cli/explanation.h"
#include "server/log.h"

namespace sennit::cli {
namespace {

using PlanWriter = rapidjson::Writer<rapidjson::StringBuffer>;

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

// Null if it is empty.
void WriteReason(const char* key, const std::string& reason, PlanWriter& writer) {
  writer.Key(key);
  reason.empty() ? writer.Null() : writer.String(reason.data(), reason.size());
}

void WriteNodes(const std::vector<std::string>& nodes, PlanWriter& writer) {
  writer.Key("nodes");
  writer.StartArray();
  for (const std::string& node : nodes) writer.String(node.data(), node.size());
  writer.EndArray();
}

void WritePartition(const Client::Partition& partition, PlanWriter& writer) {
  writer.StartObject();
  writer.Key("backend");
  writer.String(partition.backend.c_str());
  writer.Key("workers");
  writer.StartArray();
  for (const int worker : partition.workers) writer.Int(worker);
  writer.EndArray();
  WriteNodes(partition.nodes, writer);
  writer.Key("flops");
  writer.Double(partition.flops);
  for (const auto& [key, bytes] : {std::pair("weight_bytes", partition.weight_bytes),
                                   std::pair("arena_bytes", partition.arena_bytes),
                                   std::pair("memory_bytes", partition.memory_bytes),
                                   std::pair("received_bytes", partition.received_bytes)}) {
    writer.Key(key);
    writer.Uint64(bytes);
  }
  WriteReason("cut_reason", partition.cut_reason, writer);
  writer.Key("host_reasons");
  writer.StartArray();
  for (const Client::HostReason& host : partition.host_reasons) {
    writer.StartObject();
    WriteReason("reason", host.reason, writer);
    WriteNodes(host.nodes, writer);
    writer.EndObject();
  }
  writer.EndArray();
  writer.EndObject();
}

void PrintPlanAsJson(const Client::Explanation& plan) {
  rapidjson::StringBuffer buffer;
  PlanWriter writer(buffer);
  writer.StartObject();
  writer.Key("version");
  writer.Int64(plan.version);
  WriteReason("batching_obstacle", plan.batching_obstacle, writer);
  writer.Key("partitions");
  writer.StartArray();
  for (const Client::Partition& partition : plan.partitions) WritePartition(partition, writer);
  writer.EndArray();
  writer.EndObject();
  absl::PrintF("%s\n", buffer.GetString());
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

#include "scheduler/dispatch/deployed_model.h"

#include <algorithm>
#include <numeric>

namespace sennit {
namespace {

// A stage's id is its model's serial number, followed by its own position. Node positions have 32
// bits, and so has the number of partitions.
constexpr int kStagePositionBits = 32;

class DeployedModel final : public Model, public std::enable_shared_from_this<DeployedModel> {
 public:
  DeployedModel(std::shared_ptr<Fleet> fleet, std::shared_ptr<const Deployment> deployment,
                Signature signature, std::vector<PartitionInfo> partitions, Batching batching)
      : fleet_(std::move(fleet)),
        deployment_(std::move(deployment)),
        signature_(std::move(signature)),
        partitions_(std::move(partitions)),
        batching_(std::move(batching)) {
    fleet_->dispatcher.AddModel(*deployment_);
  }

  ~DeployedModel() override {
    fleet_->dispatcher.RemoveModel(*deployment_);
    for (const Stage& stage : deployment_->stages) {
      for (const int worker : stage.workers) fleet_->supervisors[worker]->Drop(stage.id);
    }
    // Workers take calls in order, so the memory is free before the next model reaches them.
    fleet_->memory.Release(deployment_->stages.front().id >> kStagePositionBits);
  }

  // Fails if any worker does, except one that is down while another has the same stage.
  absl::Status LoadOnWorkers() {
    struct Replica {
      size_t stage = 0;
      LoadReport report;
      std::future<absl::Status> outcome;
    };
    std::deque<Replica> replicas;
    for (size_t stage = 0; stage < partitions_.size(); ++stage) {
      for (const int worker : partitions_[stage].workers) {
        Replica& replica = replicas.emplace_back(Replica{.stage = stage});
        replica.outcome = fleet_->supervisors[worker]->Host(deployment_, stage, replica.report);
      }
    }
    absl::Status failure;
    std::vector<size_t> down(partitions_.size());
    for (Replica& replica : replicas) {
      const absl::Status status = replica.outcome.get();
      PartitionInfo& partition = partitions_[replica.stage];
      partition.arena_bytes = std::max(partition.arena_bytes, replica.report.arena_bytes);
      if (!absl::IsUnavailable(status) || ++down[replica.stage] == partition.workers.size()) {
        failure.Update(status);
      }
    }
    return failure;
  }

  const Signature& signature() const override { return signature_; }
  const std::vector<PartitionInfo>& partitions() const override { return partitions_; }
  const std::string& batching_obstacle() const override { return batching_.proof.obstacle; }
  bool ready() const override { return fleet_->dispatcher.IsReady(*deployment_); }
  size_t pending_requests() const override {
    return fleet_->dispatcher.PendingRequests(*deployment_);
  }

  void Infer(InferRequest request, InferCallback done) override {
    if (const absl::Status status = Admit(request.inputs); !status.ok()) return done(status);
    const std::shared_ptr<const Deployment> hold(shared_from_this(), deployment_.get());
    fleet_->dispatcher.Submit(
        std::make_shared<Ticket>(hold, batching_, std::move(request), std::move(done)));
  }

 private:
  absl::Status Admit(std::vector<Tensor>& inputs) const {
    SENNIT_RETURN_IF_ERROR(signature_.CheckInputs(inputs));
    // When one stage fails, others may still be reading after the callback.
    for (Tensor& input : inputs) {
      if (input.buffer()) continue;
      SENNIT_ASSIGN_OR_RETURN(input, fleet_->regions->Share(std::move(input)));
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<Fleet> fleet_;
  const std::shared_ptr<const Deployment> deployment_;
  const Signature signature_;
  std::vector<PartitionInfo> partitions_;
  const Batching batching_;
};

// Asks one worker of each backend, a ready one if there is any. Backends are in the order of their
// first workers.
absl::StatusOr<std::vector<BackendSupport>> SurveyBackends(Fleet& fleet,
                                                           const std::vector<WorkerInfo>& workers,
                                                           const PreparedModel& prepared) {
  std::vector<BackendSupport> table;
  for (const WorkerInfo& first : workers) {
    const auto same = [&](const auto& other) { return other.backend == first.backend; };
    if (std::any_of(table.begin(), table.end(), same)) continue;
    const auto ready = std::find_if(workers.begin(), workers.end(), [&](const WorkerInfo& worker) {
      return same(worker) && worker.state == WorkerState::kReady;
    });
    BackendSupport& support = table.emplace_back(BackendSupport{.backend = first.backend});
    const auto survey = [&](Transport& transport) {
      SENNIT_ASSIGN_OR_RETURN(support.refusals, transport.Survey(prepared));
      return absl::OkStatus();
    };
    const int worker = ready != workers.end() ? ready->id : first.id;
    SENNIT_RETURN_IF_ERROR(fleet.supervisors[worker]->Call(survey).get());
  }
  return table;
}

PartitionInfo DescribePartition(const Graph& graph, const GraphCost& cost,
                                const PlannedPartition& planned, const std::vector<int>& workers) {
  PartitionInfo info{.backend = planned.backend,
                     .workers = workers,
                     .weight_bytes = WeightBytes(graph, planned.partition),
                     .memory_bytes = planned.memory.total(),
                     .cut_reason = planned.cut_reason};
  for (const ValueId value : planned.partition.inputs) {
    const bool from_client = std::ranges::count(graph.inputs, value, &Port::value) > 0;
    if (!from_client) info.received_bytes += cost.value_bytes[value];
  }
  for (const int32_t node : planned.partition.nodes) {
    info.nodes.push_back(NodeName(graph.nodes[node]));
    info.flops += cost.node_flops[node];
  }
  return info;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Model>> Deploy(const std::shared_ptr<Fleet>& fleet,
                                              PreparedModel prepared, const ModelOptions& options,
                                              uint64_t serial) {
  SENNIT_ASSIGN_OR_RETURN(const Graph graph, prepared.Import());
  std::vector<WorkerInfo> workers;
  std::vector<std::string> worker_backends;
  for (const auto& supervisor : fleet->supervisors) {
    worker_backends.push_back(workers.emplace_back(supervisor->info()).backend);
  }
  SENNIT_ASSIGN_OR_RETURN(const auto support, SurveyBackends(*fleet, workers, prepared));
  const GraphCost cost = NominalCost(graph);
  const PlanRequest request{graph, cost, support, worker_backends, options.partitions, serial};
  SENNIT_ASSIGN_OR_RETURN(ModelPlan booked, fleet->memory.Book(serial, request));
  auto& [plan, placement] = booked;
  for (PlannedPartition& planned : plan) {
    planned.partition.execution = options.execution;
    // Its packed weights are up to four times the size, and each new shape may add another form.
    if (fleet->memory.limit() > 0) planned.partition.execution.winograd = false;
  }

  std::vector<PartitionInfo> partitions;
  partitions.reserve(plan.size());
  for (size_t i = 0; i < plan.size(); ++i) {
    partitions.push_back(DescribePartition(graph, cost, plan[i], placement[i]));
  }
  const PartitionId first_id = serial << kStagePositionBits;
  auto model = std::make_shared<DeployedModel>(
      fleet,
      std::make_shared<Deployment>(options.name, std::move(prepared), graph, plan, placement,
                                   first_id),
      Signature::Of(graph), std::move(partitions),
      Batching::For(graph, options.max_batch_size,
                    std::reduce(cost.node_flops.begin(), cost.node_flops.end())));
  SENNIT_RETURN_IF_ERROR(model->LoadOnWorkers());
  return model;
}

}  // namespace sennit

#include "scheduler/fleet/deployed_model.h"

namespace sennit {
namespace {

class DeployedModel final : public Model, public std::enable_shared_from_this<DeployedModel> {
 public:
  DeployedModel(std::shared_ptr<Fleet> fleet, std::shared_ptr<Tenant> tenant, Signature signature)
      : fleet_(std::move(fleet)), tenant_(std::move(tenant)), signature_(std::move(signature)) {
    fleet_->dispatcher.AddModel(tenant_->queued());
    fleet_->placer.Add(tenant_);
  }

  ~DeployedModel() override {
    fleet_->dispatcher.RemoveModel(tenant_->queued());
    tenant_->GiveNotice();
    fleet_->bell.Ring();
  }

  const Signature& signature() const override { return signature_; }
  std::vector<PartitionInfo> partitions() const override { return tenant_->partitions(); }
  const std::string& batching_obstacle() const override {
    return tenant_->queued().batching.proof.obstacle;
  }
  bool ready() const override { return fleet_->dispatcher.IsReady(tenant_->queued()); }
  std::string trouble() const override {
    if (ready()) return "";
    if (!fleet_->dispatcher.accepting()) return std::string(ShuttingDown().message());
    const std::string cause = tenant_->trouble();
    return cause.empty() ? "waiting for a worker to load it" : cause;
  }
  size_t pending_requests() const override {
    return fleet_->dispatcher.PendingRequests(tenant_->queued());
  }

  void Infer(InferRequest request, InferCallback done) override {
    if (const absl::Status status = Admit(request.inputs); !status.ok()) return done(status);
    const std::shared_ptr<const QueuedModel> hold(shared_from_this(), &tenant_->queued());
    fleet_->dispatcher.Submit(std::make_shared<Ticket>(hold, std::move(request), std::move(done)));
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
  const std::shared_ptr<Tenant> tenant_;
  const Signature signature_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Model>> Deploy(const std::shared_ptr<Fleet>& fleet,
                                              PreparedModel prepared, const ModelOptions& options,
                                              uint64_t serial) {
  SENNIT_ASSIGN_OR_RETURN(Graph graph, prepared.Import());
  Signature signature = Signature::Of(graph);
  const auto tenant =
      std::make_shared<Tenant>(std::move(prepared), std::move(graph), options, serial);
  auto model = std::make_shared<DeployedModel>(fleet, tenant, std::move(signature));
  SENNIT_RETURN_IF_ERROR(tenant->WaitUntilLoaded());
  return model;
}

}  // namespace sennit

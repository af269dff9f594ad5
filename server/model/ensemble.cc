#include "server/model/ensemble.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "graph/core/status.h"
#include "server/model/ensemble_plan.h"
#include "server/model/ensemble_run.h"

namespace sennit::server {
namespace {

class EnsembleModel final : public Model, public std::enable_shared_from_this<EnsembleModel> {
 public:
  EnsembleModel(std::string name, EnsemblePlan plan, FindModel find)
      : name_(std::move(name)), plan_(std::move(plan)), find_(std::move(find)) {}

  const Signature& signature() const override { return plan_.signature; }
  std::vector<PartitionInfo> partitions() const override { return {}; }
  const std::string& batching_obstacle() const override { return obstacle_; }
  bool ready() const override { return trouble().empty(); }
  size_t pending_requests() const override { return pending_; }

  std::string trouble() const override {
    const absl::StatusOr<Members> members = FindMembers();
    if (!members.ok()) return std::string(members.status().message());
    for (size_t step = 0; step < members->size(); ++step) {
      const std::string cause = (*members)[step]->model->trouble();
      if (!cause.empty()) return plan_.DescribeStep(step) + ": " + cause;
    }
    return "";
  }

  void Infer(InferRequest request, InferCallback done) override {
    const absl::Status fits = plan_.signature.CheckInputs(request.inputs);
    if (!fits.ok()) return done(fits);
    absl::StatusOr<Members> members = FindMembers();
    if (!members.ok()) return done(members.status());
    ++pending_;
    RunEnsemble({shared_from_this(), &plan_}, *std::move(members), std::move(request),
                [this, done = std::move(done)](absl::StatusOr<InferResult> result) {
                  --pending_;
                  done(std::move(result));
                });
  }

  const EnsemblePlan& plan() const { return plan_; }

  absl::StatusOr<Members> FindMembers() const {
    Members members;
    std::set<std::string> seen;
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      const auto member = find_(plan_.steps[step].model, plan_.steps[step].version);
      if (!member.ok()) {
        return Error(absl::StatusCode::kUnavailable, "%s: %s", plan_.DescribeStep(step),
                     member.status().message());
      }
      if (LeadsBack(**member, seen)) {
        return Invalid("%s forms a cycle: it leads back to the ensemble '%s'",
                       plan_.DescribeStep(step), name_);
      }
      members.push_back(*member);
    }
    return members;
  }

 private:
  // Asked for each request too: two ensembles that load at once can each pass it, and then call
  // each other.
  bool LeadsBack(const ServedModel& member, std::set<std::string>& seen) const {
    if (member.name == name_) return true;
    if (!member.config.has_ensemble_scheduling() ||
        !seen.insert(absl::StrFormat("%s/%d", member.name, member.version)).second) {
      return false;
    }
    return std::ranges::any_of(member.config.ensemble_scheduling().step(), [&](const auto& step) {
      const auto next = find_(step.model_name(), VersionOf(step));
      return next.ok() && LeadsBack(**next, seen);
    });
  }

  const std::string name_;
  const EnsemblePlan plan_;
  const FindModel find_;
  const std::string obstacle_ = "it is an ensemble, whose steps batch in their own models";
  std::atomic<size_t> pending_ = 0;
};

std::vector<std::string> InheritedLabels(const EnsemblePlan& plan, const Members& members,
                                         size_t tensor) {
  for (size_t step = 0; step < members.size(); ++step) {
    const auto& links = plan.steps[step].outputs;
    const auto link = std::ranges::find(links, tensor, &EnsemblePlan::Link::tensor);
    if (link == links.end()) continue;
    const std::vector<TensorSpec>& specs = members[step]->model->signature().outputs;
    const auto spec = std::ranges::find(specs, link->name, &TensorSpec::name);
    return members[step]->labels[spec - specs.begin()];
  }
  return {};
}

}  // namespace

absl::StatusOr<Ensemble> OpenEnsemble(const std::string& name, const inference::ModelConfig& config,
                                      const FindModel& find) {
  SENNIT_ASSIGN_OR_RETURN(EnsemblePlan plan, EnsemblePlan::Of(config));
  const auto model = std::make_shared<EnsembleModel>(name, std::move(plan), find);
  SENNIT_ASSIGN_OR_RETURN(const Members members, model->FindMembers());
  SENNIT_RETURN_IF_ERROR(model->plan().Check(members));
  Ensemble ensemble{.model = model};
  for (const size_t tensor : model->plan().outputs) {
    ensemble.labels.push_back(InheritedLabels(model->plan(), members, tensor));
  }
  return ensemble;
}

}  // namespace sennit::server

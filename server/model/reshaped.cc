#include "server/model/reshaped.h"

#include <utility>

#include "graph/core/status.h"

namespace sennit::server {
namespace {

absl::StatusOr<InferResult> Present(const Interface& interface,
                                    absl::StatusOr<InferResult> result) {
  if (!result.ok()) return result;
  SENNIT_ASSIGN_OR_RETURN(result->outputs, interface.FromModel(result->outputs));
  return result;
}

class ReshapedModel final : public Model {
 public:
  ReshapedModel(std::shared_ptr<Model> model, Interface interface)
      : model_(std::move(model)), interface_(std::make_shared<Interface>(std::move(interface))) {}

  const Signature& signature() const override { return interface_->signature; }
  std::vector<PartitionInfo> partitions() const override { return model_->partitions(); }
  const std::string& batching_obstacle() const override { return model_->batching_obstacle(); }
  bool ready() const override { return model_->ready(); }
  std::string trouble() const override { return model_->trouble(); }
  size_t pending_requests() const override { return model_->pending_requests(); }

  void Infer(InferRequest request, InferCallback done) override {
    absl::StatusOr<std::vector<Tensor>> inputs = interface_->ToModel(request.inputs);
    if (!inputs.ok()) return done(inputs.status());
    request.inputs = *std::move(inputs);
    model_->Infer(std::move(request), [interface = interface_,
                                       done = std::move(done)](absl::StatusOr<InferResult> result) {
      done(Present(*interface, std::move(result)));
    });
  }

 private:
  const std::shared_ptr<Model> model_;
  // Requests share it, since they may outlive the handle.
  const std::shared_ptr<const Interface> interface_;
};

}  // namespace

std::shared_ptr<Model> Reshaped(std::shared_ptr<Model> model, Interface interface) {
  return std::make_shared<ReshapedModel>(std::move(model), std::move(interface));
}

}  // namespace sennit::server

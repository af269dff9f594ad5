#include "server/model/reshaped.h"

#include <utility>

#include "graph/core/status.h"
#include "server/model/decorator.h"

namespace sennit::server {
namespace {

absl::StatusOr<InferResult> Present(const Interface& interface,
                                    absl::StatusOr<InferResult> result) {
  if (!result.ok()) return result;
  SENNIT_ASSIGN_OR_RETURN(result->outputs, interface.FromModel(result->outputs));
  return result;
}

class ReshapedModel final : public Decorator {
 public:
  ReshapedModel(std::shared_ptr<Model> model, Interface interface)
      : Decorator(std::move(model)),
        interface_(std::make_shared<Interface>(std::move(interface))) {}

  const Signature& signature() const override { return interface_->signature; }

  void Infer(InferRequest request, InferCallback done) override {
    absl::StatusOr<std::vector<Tensor>> inputs = interface_->ToModel(request.inputs);
    if (!inputs.ok()) return done(inputs.status());
    request.inputs = *std::move(inputs);
    inner().Infer(std::move(request), [interface = interface_,
                                       done = std::move(done)](absl::StatusOr<InferResult> result) {
      done(Present(*interface, std::move(result)));
    });
  }

 private:
  // Requests share it, since they may outlive the handle.
  const std::shared_ptr<const Interface> interface_;
};

}  // namespace

std::shared_ptr<Model> Reshaped(std::shared_ptr<Model> model, Interface interface) {
  return std::make_shared<ReshapedModel>(std::move(model), std::move(interface));
}

}  // namespace sennit::server

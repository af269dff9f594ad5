#include "graph/builder/layer.h"

#include <utility>

#include "graph/builder/stream.h"

namespace sennit::builder {

Layer::Layer(Target target) {
  steps_.push_back({.emit = [target](Stream& stream) {
    stream.set_target(target);
    return absl::OkStatus();
  }});
}

Layer Layer::Named(std::string name) const {
  if (steps_.size() == 1 && !steps_.front().kind.empty()) {
    Layer named = *this;
    named.steps_.front().name = std::move(name);
    return named;
  }
  return Stream::MakeLayer("", [run = *this, name = std::move(name)](Stream& stream) {
    return stream.AppendInScope(run, name);
  });
}

Layer operator<<(Layer first, const Layer& second) {
  first.steps_.insert(first.steps_.end(), second.steps_.begin(), second.steps_.end());
  return first;
}

}  // namespace sennit::builder

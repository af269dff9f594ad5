// A step of a network, or a run of steps.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/core/graph.h"

namespace sennit::builder {

class Stream;
using sennit::Target;

// A value that may be used any number of times. `a << b` is a layer too, so a branch or a reusable
// block is simply an expression. The default layer passes its input on.
class Layer {
 public:
  Layer() = default;
  // A hint for the layers that follow, up to the next hint or the end of the enclosing branch.
  Layer(Target target);  // NOLINT(*-explicit-*)

  // Names a layer for errors, profiles and the ONNX file; by default it is its kind and a number,
  // "Convolution_2". The name of a run of layers goes before each of theirs: "block1/conv".
  [[nodiscard]] Layer Named(std::string name) const;

  friend Layer operator<<(Layer first, const Layer& second);

 private:
  friend class Stream;

  struct Step {
    // Empty for a step that adds nothing of its own: a hint or a named run.
    std::string kind;
    std::string name;
    std::function<absl::Status(Stream&)> emit;
  };

  std::vector<Step> steps_;
};

// Declared again so that a run may start with a hint.
Layer operator<<(Layer first, const Layer& second);

}  // namespace sennit::builder

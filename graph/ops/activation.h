// The element-wise function at the end of a fused node.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/core/graph.h"

namespace sennit::ops {

struct Activation {
  enum class Kind : uint8_t {
    kNone,
    kClip,         // min(max(x, alpha), beta). ReLU is [0, infinity].
    kLeakyRelu,    // x < 0 ? alpha * x : x
    kSigmoid,      // 1 / (1 + exp(-x))
    kHardSigmoid,  // clamp(alpha * x + beta, 0, 1)
    kHardSwish,    // x * clamp(x / 6 + 1 / 2, 0, 1)
    kSilu,         // x * sigmoid(x)
    kTanh,
    kGelu,
    kGeluTanh,
  };

  // The attributes are "activation", "activation_alpha" and "activation_beta".
  static Activation Read(AttributeReader& attributes);
  void Write(Attributes& attributes) const;

  explicit operator bool() const { return kind != Kind::kNone; }
  friend bool operator==(const Activation&, const Activation&) = default;

  Kind kind = Kind::kNone;
  float alpha = 0;
  float beta = 0;
};

// What `node` does to its input 0, if that is a float tensor and an `Activation` can express it.
std::optional<Activation> AsActivation(const Graph& graph, const Node& node);

}  // namespace sennit::ops

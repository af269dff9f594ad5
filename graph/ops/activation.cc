#include "graph/ops/activation.h"

#include <limits>

#include "graph/ops/elementwise.h"

namespace sennit::ops {
namespace {

constexpr float kUnbounded = std::numeric_limits<float>::infinity();

const std::initializer_list<std::pair<std::string_view, Activation::Kind>> kActivationNames = {
    {"None", Activation::Kind::kNone},
    {"Clip", Activation::Kind::kClip},
    {"LeakyRelu", Activation::Kind::kLeakyRelu},
    {"Sigmoid", Activation::Kind::kSigmoid},
    {"HardSigmoid", Activation::Kind::kHardSigmoid},
    {"HardSwish", Activation::Kind::kHardSwish},
    {"Silu", Activation::Kind::kSilu},
    {"Tanh", Activation::Kind::kTanh},
    {"Gelu", Activation::Kind::kGelu},
    {"GeluTanh", Activation::Kind::kGeluTanh},
};

std::optional<Activation> UnaryAsActivation(const Unary& unary) {
  using enum Unary::Function;
  using Kind = Activation::Kind;
  switch (unary.function) {
    case kRelu:
      return Activation{Kind::kClip, 0, kUnbounded};
    case kLeakyRelu:
      return Activation{Kind::kLeakyRelu, unary.alpha};
    case kSigmoid:
      return Activation{Kind::kSigmoid};
    case kHardSigmoid:
      return Activation{Kind::kHardSigmoid, unary.alpha, unary.beta};
    case kHardSwish:
      return Activation{Kind::kHardSwish};
    case kSwish:
      return unary.alpha == 1 ? std::optional(Activation{Kind::kSilu}) : std::nullopt;
    case kTanh:
      return Activation{Kind::kTanh};
    case kGelu:
      return Activation{Kind::kGelu};
    case kGeluTanh:
      return Activation{Kind::kGeluTanh};
    default:
      return std::nullopt;
  }
}

// Empty unless the bound is omitted, or is a constant that a float holds exactly.
std::optional<float> ClipBound(const Graph& graph, ValueId value, float omitted) {
  if (value == kNoValue) return omitted;
  const Tensor& constant = graph.info(value).constant;
  if (!constant || constant.element_count() != 1) return std::nullopt;
  const float bound = ToVector<float>(constant)[0];
  return bound == ToVector<double>(constant)[0] ? std::optional(bound) : std::nullopt;
}

}  // namespace

Activation Activation::Read(AttributeReader& attributes) {
  return {attributes.Choice("activation", kActivationNames),
          attributes.Get<float>("activation_alpha"), attributes.Get<float>("activation_beta")};
}

void Activation::Write(Attributes& attributes) const {
  for (const auto& [name, named_kind] : kActivationNames) {
    if (named_kind == kind) attributes["activation"] = std::string(name);
  }
  attributes["activation_alpha"] = alpha;
  attributes["activation_beta"] = beta;
}

std::optional<Activation> AsActivation(const Graph& graph, const Node& node) {
  if (node.input(0) == kNoValue || !kFloatTypes.contains(graph.info(node.input(0)).type)) {
    return std::nullopt;
  }
  if (const auto* unary = node.as<Unary>()) return UnaryAsActivation(*unary);
  if (node.as<Clip>() == nullptr) return std::nullopt;
  const std::optional<float> low = ClipBound(graph, node.input(1), -kUnbounded);
  const std::optional<float> high = ClipBound(graph, node.input(2), kUnbounded);
  if (!low || !high) return std::nullopt;
  return Activation{Activation::Kind::kClip, *low, *high};
}

}  // namespace sennit::ops

#include <algorithm>
#include <limits>

#include "graph/ops/convolution.h"
#include "graph/ops/movement.h"
#include "graph/ops/pooling.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// What a Pad fills with, if that is one known number.
std::optional<double> PadFill(const Rewriter& rewriter, const Node& pad) {
  if (pad.as<ops::Pad>()->mode != ops::Pad::Mode::kConstant) return std::nullopt;
  const ValueId fill = pad.input(ops::Pad::kValue);
  if (fill == kNoValue) return 0;
  if (!rewriter.constant(fill)) return std::nullopt;
  return ToVector<double>(rewriter.constant(fill))[0];
}

// The window's pads plus those of a Pad, if that only lengthens spatial axes.
std::optional<Ints> CombinedPads(const ops::Window& window, const Ints& all_axes) {
  const size_t rank = all_axes.size() / 2;
  Ints pads;
  for (size_t i = 0; i < all_axes.size(); ++i) {
    if (i % rank < 2) {
      if (all_axes[i] != 0) return std::nullopt;
      continue;
    }
    const int64_t total = all_axes[i] + (window.pads.empty() ? 0 : window.pads[pads.size()]);
    if (all_axes[i] < 0 || total > ops::kMaxWindowValue) return std::nullopt;
    pads.push_back(total);
  }
  return pads;
}

bool IsRectified(const Rewriter& rewriter, ValueId value) {
  const Node* producer = rewriter.Producer(value);
  if (producer == nullptr) return false;
  const auto* conv = producer->as<ops::Conv>();
  const std::optional<ops::Activation> activation =
      conv != nullptr ? conv->activation : ops::AsActivation(rewriter.graph(), *producer);
  return activation && activation->kind == ops::Activation::Kind::kClip && activation->alpha >= 0 &&
         activation->beta >= 0;
}

// A window that lies wholly in a pool's own padding has no defined result.
bool EveryWindowMeetsInput(const ops::Window& window, const Ints& pads) {
  for (size_t i = 0; i < pads.size(); ++i) {
    const size_t index = i % window.kernel_shape.size();
    const ops::WindowAxis axis = window.StatedAxis(index, window.kernel_shape[index]);
    if (pads[i] >= axis.kernel || axis.dilation != 1) return false;
  }
  return true;
}

// Whether the pool's own padding can stand for `fill` around `input`.
bool PoolPadsWith(const Rewriter& rewriter, const ops::Pool& pool, double fill, ValueId input) {
  if (pool.kind == ops::Pool::Kind::kMax) {
    return fill == -std::numeric_limits<double>::infinity() ||
           (fill == 0 && IsRectified(rewriter, input));
  }
  // An average counts either all of its padding or none.
  const bool skips_pads =
      pool.kind == ops::Pool::Kind::kAverage && !pool.count_include_pad &&
      std::ranges::any_of(pool.window.pads, [](int64_t pad) { return pad != 0; });
  return fill == 0 && !skips_pads;
}

}  // namespace

void FusePad(Rewriter& rewriter, const Node& node) {
  const auto* conv = node.as<ops::Conv>();
  const auto* pool = node.as<ops::Pool>();
  // MaxPool's indices count the padded elements.
  if (conv == nullptr && (pool == nullptr || pool->global || node.outputs.size() > 1)) return;
  const ops::Window& window = conv != nullptr ? conv->window : pool->window;
  // Ceil mode keeps a last window that starts in a Pad's elements, but not in its own padding.
  if (window.pads_to_same() || window.ceil_mode || !rewriter.info(node.outputs[0]).dims) return;

  const Node* pad = rewriter.FusableProducer(node.inputs[0]);
  const std::optional<Ints> all_axes = PadsOf(rewriter, pad);
  if (!all_axes) return;
  const std::optional<double> fill = PadFill(rewriter, *pad);
  const std::optional<Ints> pads = CombinedPads(window, *all_axes);
  if (!fill || !pads) return;
  const bool is_equivalent = conv != nullptr
                                 ? *fill == 0
                                 : PoolPadsWith(rewriter, *pool, *fill, pad->inputs[0]) &&
                                       EveryWindowMeetsInput(window, *pads);
  if (!is_equivalent) return;

  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = pad->inputs[0];
  Attributes attributes = node.attributes;
  attributes.erase("auto_pad");
  attributes["pads"] = *pads;
  if (node.op_type() == "AveragePool") attributes["count_include_pad"] = int64_t{1};
  rewriter.Replace(rewriter.Add(node.op_type(), std::move(inputs), std::move(attributes)));
}

}  // namespace sennit::passes

// One node's step in the proof of row independence.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>

#include "graph/core/graph.h"

namespace sennit::batching {

// How a value depends on the batch. At most one member is set. With neither, the value is shared:
// its shape and elements are the same for each request and for all of them together.
struct Dependence {
  bool shared() const { return !axis && sizes == 0; }

  // The value is the requests' own values joined along this axis, whose extent is a multiple of the
  // batch size. Two values need not have the same multiple: where that matters, a merged run fails.
  std::optional<size_t> axis;
  // The value is a short list of integers. Those whose bits are set are multiples of the batch
  // size, and the others are shared.
  uint64_t sizes = 0;
};

// An operand of a broadcast.
struct Broadcastee {
  std::span<const Dim> dims;
  std::optional<size_t> axis;
};

// The axis of the rows after broadcasting to `rank`. Empty unless operands that have rows agree on
// it, and the others have an extent of 1 there.
std::optional<size_t> BroadcastAxis(std::span<const Broadcastee> operands, size_t rank);

// What a rule sees of a node, all of whose operands have a known rank.
class Step {
 public:
  Step(const Graph& graph, const Node& node, std::span<const Dim> batch,
       std::span<Dependence> values)
      : graph_(graph), node_(node), batch_(batch), values_(values) {}

  const Graph& graph() const { return graph_; }
  const Node& node() const { return node_; }
  template <typename Op>
  const Op& op() const {
    return *node_.as<Op>();
  }
  // The symbols that stand for the batch size.
  std::span<const Dim> batch() const { return batch_; }

  bool has(size_t index) const { return node_.input(index) != kNoValue; }
  // An omitted input is shared.
  Dependence input(size_t index) const;
  const TensorInfo& info(size_t index) const { return graph_.info(node_.inputs[index]); }
  const Dims& dims(size_t index) const { return *info(index).dims; }
  size_t rank(size_t index) const { return dims(index).size(); }
  Broadcastee operand(size_t index) const { return {dims(index), input(index).axis}; }
  // The elements of an integer input, if they are all numbers. An omitted input has none.
  std::optional<Ints> numbers(size_t index) const;
  int64_t IntAttribute(std::string_view name, int64_t fallback) const;
  const TensorInfo& output() const { return graph_.info(node_.outputs[0]); }
  size_t output_rank() const { return output().dims->size(); }

  bool OthersAreShared(std::initializer_list<size_t> except) const;
  // Whether each of these inputs is omitted or has rows along `axis`.
  bool HaveRows(std::initializer_list<size_t> inputs, size_t axis) const;
  // The axis of input 0's rows, if all other inputs are shared.
  std::optional<size_t> SoleAxis() const;

  // These conclude a rule, and return whether it holds. Outputs from `first` on have rows along
  // `axis`, if there is one.
  bool GiveRows(std::optional<size_t> axis, size_t first = 0);
  bool GiveSizes(uint64_t sizes);

 private:
  const Graph& graph_;
  const Node& node_;
  std::span<const Dim> batch_;
  std::span<Dependence> values_;
};

}  // namespace sennit::batching

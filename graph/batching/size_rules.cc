// Shape arithmetic: where the batch size goes once a node has asked for it.
#include "graph/batching/rules.h"

namespace sennit::batching {
namespace {

// Stand-ins for extents, which a node's own shape rule then carries to their places.
constexpr int64_t kSharedTag = 1;
constexpr int64_t kBatchTag = 2;

Dims Tags(size_t count, uint64_t sizes) {
  Dims tags;
  for (size_t i = 0; i < count; ++i) tags.push_back((sizes >> i) & 1 ? kBatchTag : kSharedTag);
  return tags;
}

// `tagged` replaces the node's first inputs.
bool FollowTags(Step& step, const std::vector<TensorInfo>& tagged) {
  const Node& node = step.node();
  std::vector<const TensorInfo*> inputs = step.graph().InputInfos(node);
  for (size_t i = 0; i < tagged.size(); ++i) inputs[i] = &tagged[i];
  const auto outputs = InferOutputs(*node.schema, *node.op, inputs, 1);
  if (!outputs.ok()) return false;
  const TensorInfo& output = outputs->front();
  if (!output.values || !kIndexTypes.contains(output.type)) return false;
  uint64_t sizes = 0;
  for (size_t i = 0; i < output.values->size(); ++i) {
    const Dim tag = (*output.values)[i];
    if (!tag.is_number()) return false;
    if (tag == kBatchTag) sizes |= uint64_t{1} << i;
  }
  return step.GiveSizes(sizes);
}

bool QueryRows(Step& step) {
  const Dims tags = Tags(step.rank(0), uint64_t{1} << *step.input(0).axis);
  return FollowTags(step, {{.type = step.info(0).type, .dims = tags}});
}

// A list of sizes has the same length for any batch.
bool QuerySizes(Step& step) { return step.GiveSizes(0); }

bool MoveSizesOfFirst(Step& step, size_t inputs) {
  std::vector<TensorInfo> tagged;
  for (size_t i = 0; i < inputs; ++i) {
    const Dim count = Product(step.dims(i));
    if (step.input(i).axis || !count.is_number() || count.number() > kMaxCarriedValues) {
      return false;
    }
    tagged.push_back({.type = step.info(i).type,
                      .dims = step.dims(i),
                      .values = Tags(count.number(), step.input(i).sizes)});
  }
  return FollowTags(step, tagged);
}

bool ConcatSizes(Step& step) { return MoveSizesOfFirst(step, step.node().inputs.size()); }

// How often the batch size is a factor of a known dimension.
int BatchDegree(Dim dim, std::span<const Dim> batch) {
  int degree = 0;
  for (const Dim symbol : batch) {
    for (; !dim.is_number() && !(dim / symbol).is_unknown(); dim = dim / symbol) ++degree;
  }
  return degree;
}

// Whatever the batch size goes into must be known as a formula: 12 * batch is, and batch + 1 not.
bool CombineSizes(Step& step) {
  const std::optional<Dims>& results = step.output().values;
  if (!results) return false;
  uint64_t touched = 0;
  for (size_t i = 0; i < step.node().inputs.size(); ++i) {
    const Dependence input = step.input(i);
    if (input.axis) return false;
    touched |= input.sizes != 0 && Product(step.dims(i)) == 1 ? ~uint64_t{0} : input.sizes;
  }
  uint64_t sizes = 0;
  for (size_t i = 0; i < results->size(); ++i) {
    if (((touched >> i) & 1) == 0) continue;
    const int degree = BatchDegree((*results)[i], step.batch());
    if ((*results)[i].is_unknown() || degree > 1) return false;
    if (degree == 1) sizes |= uint64_t{1} << i;
  }
  return step.GiveSizes(sizes);
}

}  // namespace

bool MoveSizes(Step& step) { return step.OthersAreShared({0}) && MoveSizesOfFirst(step, 1); }

void AddSizeRules(Rules& rules) {
  rules.on_rows.Add({"Shape", "Size"}, QueryRows);
  rules.on_sizes.Add({"Shape", "Size"}, QuerySizes);
  rules.on_sizes.Add({"Cast", "Gather", "Identity", "Slice", "Squeeze", "Unsqueeze"}, MoveSizes);
  rules.on_sizes.Add({"Concat"}, ConcatSizes);
  rules.on_sizes.Add(
      {"Add", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Sub", "Where"},
      CombineSizes);
}

}  // namespace sennit::batching

#include "graph/ops/vision/hog.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

void ExpandDetector(Rewriter& rewriter, const Node& node, const vision::DetectorNames& names) {
  std::vector<ValueId> inputs = {rewriter.Add(names.scoring, node.inputs, node.attributes)};
  if (node.as<vision::HogDetect>() != nullptr) inputs.push_back(node.inputs[0]);
  rewriter.Replace(rewriter.AddMany(names.selection, inputs, node.attributes, node.outputs.size()));
}

void ExpandFlow(Rewriter& rewriter, const Node& node, const vision::OpticalFlow& flow) {
  std::vector<ValueId> inputs = node.inputs;
  if (flow.levels > 0) {
    const auto halvings = [&](size_t input) {
      return rewriter.AddMany("ai.sennit.vision.GaussianPyramid", {node.inputs[input]},
                              {{"border", "reflect"}}, flow.levels);
    };
    const std::vector<ValueId> previous = halvings(vision::OpticalFlow::kPrevious);
    const std::vector<ValueId> next = halvings(vision::OpticalFlow::kNext);
    for (int64_t i = 0; i < flow.levels; ++i) inputs.insert(inputs.end(), {previous[i], next[i]});
  }
  rewriter.Replace(
      rewriter.AddMany(vision::kTrackPointsName, inputs, node.attributes, node.outputs.size()));
}

}  // namespace

void ExpandFeatures(Rewriter& rewriter, const Node& node) {
  for (const vision::DetectorNames& names : vision::kDetectorNames) {
    if (node.op_type() == names.whole) ExpandDetector(rewriter, node, names);
  }
  const auto* flow = node.as<vision::OpticalFlow>();
  if (flow != nullptr && !flow->has_pyramids) ExpandFlow(rewriter, node, *flow);
}

}  // namespace sennit::passes

#include "graph/ops/vision/edge.h"

#include "tests/compute/vision/images.h"

namespace sennit::cpu {
namespace {

void CheckCannyHalves(Trial& trial, const Shape& shape) {
  const int64_t size = trial.OneOf({3, 5, 7});
  const float low = size == 3 ? 200 : (size == 5 ? 1500 : 15000);
  Attributes attributes = AnyBorder(trial);
  attributes.insert({{"size", size},
                     {"low", low},
                     {"high", 2.5F * low},
                     {"norm", std::string(trial.OneOf({"l1", "l2"}))}});
  const ValueId grades =
      trial.writer.Add(vision::kGradeEdges, {trial.Input(Noise(trial, shape))}, attributes);
  trial.ExpectMatches({grades, trial.writer.Add(vision::kTraceEdges, {grades})}, "trace edges");
}

TEST(VisionEdge, Gradients) {
  Sweep(30, [](Trial& trial) {
    const std::string name = trial.OneOf({"Derivative", "Scharr", "Sobel", "Sobel"});
    Attributes attributes = AnyBorder(trial);
    if (name == "Sobel") attributes["size"] = trial.OneOf<int64_t>({3, 5, 7});
    const ValueId image = trial.Input(Noise(trial, AnyImageShape(trial)));
    trial.ExpectMatches(trial.writer.AddMany("ai.sennit.vision." + name, {image}, attributes, 2),
                        "gradient");
  });
}

TEST(VisionEdge, Canny) {
  Sweep(40, [](Trial& trial) { CheckCannyHalves(trial, AnyImageShape(trial)); });
}

TEST(VisionEdge, CannyInBands) {
  Sweep(2, [](Trial& trial) { CheckCannyHalves(trial, {2, 47, 133, 1}); });
}

TEST(VisionEdge, TracingFillsAnImageOfWeakEdges) {
  Sweep(4, [](Trial& trial) {
    const Tensor grades = Noise(trial, AnyImageShape(trial, 1));
    std::ranges::fill(grades.elements<uint8_t>(), vision::kWeakEdge);
    grades.elements<uint8_t>().back() = vision::kStrongEdge;
    trial.ExpectMatches({trial.writer.Add(vision::kTraceEdges, {trial.Input(grades)})},
                        "trace edges");
  });
}

}  // namespace
}  // namespace sennit::cpu

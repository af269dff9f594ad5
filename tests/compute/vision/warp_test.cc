#include "tests/compute/vision/images.h"

namespace sennit::cpu {
namespace {

// `transform` is the shape of one image's, and its elements are within `reach` of 0.
void ExpectWarpMatches(Trial& trial, std::string_view name, Shape transform, float reach,
                       Attributes attributes) {
  const Shape shape = AnyImageShape(trial);
  if (trial.Chance(2)) transform.insert(transform.begin(), shape[0]);
  const std::string interpolation = trial.OneOf({"nearest", "bilinear"});
  attributes.merge(AnyBorder(trial));
  attributes["interpolation"] = interpolation;
  const ValueId images = trial.Input(Noise(trial, shape));
  trial.ExpectMatches(
      {trial.writer.Add(name, {images, trial.Weights(transform, reach)}, std::move(attributes))},
      interpolation);
}

TEST(VisionWarp, Remaps) {
  Sweep(150, [](Trial& trial) {
    ExpectWarpMatches(trial, "ai.sennit.vision.Remap",
                      {trial.Between(1, 6), trial.Between(1, 200), 2},
                      trial.OneOf({2.0F, 12.0F, 160.0F, 1e6F}), {});
  });
}

TEST(VisionWarp, WarpsByMatrices) {
  Sweep(100, [](Trial& trial) {
    const bool affine = trial.Chance(2);
    ExpectWarpMatches(trial,
                      affine ? "ai.sennit.vision.WarpAffine" : "ai.sennit.vision.WarpPerspective",
                      {affine ? 2 : 3, 3}, trial.OneOf({0.2F, 2.0F}),
                      {{"height", trial.Between(1, 9)}, {"width", trial.Between(1, 200)}});
  });
}

}  // namespace
}  // namespace sennit::cpu

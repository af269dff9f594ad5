#include "tests/compute/vision/images.h"

namespace sennit::cpu {
namespace {

TEST(VisionScaling, ScaleAndLetterbox) {
  Sweep(80, [](Trial& trial) {
    Shape shape = AnyImageShape(trial);
    // Several bands of rows.
    if (trial.Chance(5)) shape[1] = trial.Between(13, 80);
    Attributes attributes = {
        {"height", trial.Between(1, 20)},
        {"width", trial.Between(1, trial.OneOf({4, 90}))},
        {"interpolation",
         std::string(trial.OneOf({"nearest", "bilinear", "area", "antialiased"}))}};
    // Simple ratios have a microkernel of their own.
    if (trial.Chance(4)) attributes["height"] = shape[1] * 2;
    if (trial.Chance(4)) attributes["width"] = (shape[2] + 1) / 2;
    const bool letterbox = trial.Chance(3);
    if (letterbox) attributes["pad_value"] = trial.Between(0, 255);
    trial.ExpectMatches(
        {trial.writer.Add(letterbox ? "ai.sennit.vision.Letterbox" : "ai.sennit.vision.Scale",
                          {trial.Input(Noise(trial, shape))}, attributes)},
        "scale");
  });
}

TEST(VisionScaling, Halving) {
  Sweep(10, [](Trial& trial) {
    const Shape half = AnyImageShape(trial, 1);
    const Attributes attributes = {
        {"height", half[1]},
        {"width", half[2]},
        {"interpolation", std::string(trial.OneOf({"bilinear", "area"}))}};
    const ValueId images = trial.Input(Noise(trial, {half[0], 2 * half[1], 2 * half[2], 1}));
    trial.ExpectMatches({trial.writer.Add("ai.sennit.vision.Scale", {images}, attributes)},
                        "scale by half");
  });
}

TEST(VisionScaling, Crop) {
  Sweep(10, [](Trial& trial) {
    const Shape shape = AnyImageShape(trial);
    const int64_t top = trial.Between(0, shape[1] - 1);
    const Attributes attributes = {
        {"top", top}, {"height", shape[1] - top}, {"width", trial.Between(1, shape[2])}};
    trial.ExpectMatches(
        {trial.writer.Add("ai.sennit.vision.Crop", {trial.Input(Noise(trial, shape))}, attributes)},
        "crop");
  });
}

}  // namespace
}  // namespace sennit::cpu

#include "tests/compute/vision/images.h"

namespace sennit::cpu {
namespace {

// Large windows go with few rows, since the reference visits all of every window.
ValueId ImageForWindow(Trial& trial, int64_t window_area) {
  Shape shape = AnyImageShape(trial);
  if (window_area > 49) shape = {1, trial.Between(1, 2), shape[2], trial.Between(1, 2)};
  return trial.Input(Noise(trial, shape));
}

void CheckSquareFilter(Trial& trial, std::string_view name, std::string_view kernel) {
  const int64_t size = trial.OneOf({1, 3, 3, 5, 5, 7, 11, 17});
  Attributes attributes = AnyBorder(trial);
  attributes["size"] = size;
  trial.ExpectMatches({trial.writer.Add(name, {ImageForWindow(trial, size * size)}, attributes)},
                      kernel);
}

// Sixteenths, whose sums are exact in any order.
ValueId ExactCoefficients(Trial& trial, const Shape& shape) {
  const Tensor tensor = trial.Random(shape);
  for (float& weight : tensor.elements<float>()) {
    weight = static_cast<float>(trial.Between(-8, 12)) / 16;
  }
  return trial.Input(tensor);
}

TEST(VisionFilter, Blurs) {
  Sweep(30, [](Trial& trial) {
    CheckSquareFilter(trial, trial.OneOf({"ai.sennit.vision.Box", "ai.sennit.vision.Gaussian"}),
                      "blur");
  });
}

TEST(VisionFilter, Median) {
  Sweep(25, [](Trial& trial) { CheckSquareFilter(trial, "ai.sennit.vision.Median", "median"); });
}

TEST(VisionFilter, DilateAndErode) {
  Sweep(20, [](Trial& trial) {
    CheckSquareFilter(trial, trial.OneOf({"ai.sennit.vision.Dilate", "ai.sennit.vision.Erode"}),
                      "extreme");
  });
}

TEST(VisionFilter, UnderAMask) {
  Sweep(25, [](Trial& trial) {
    const Tensor mask = Noise(trial, {trial.Between(1, 5), trial.Between(1, 5)});
    for (uint8_t& element : mask.elements<uint8_t>()) element = trial.Chance(3) ? 0 : element;
    Attributes attributes = AnyBorder(trial);
    attributes["function"] = std::string(trial.OneOf({"median", "minimum", "maximum"}));
    const ValueId image = ImageForWindow(trial, mask.element_count());
    trial.ExpectMatches({trial.writer.Add("ai.sennit.vision.NonLinearFilter",
                                          {image, trial.Input(mask)}, attributes)},
                        "mask");
  });
}

TEST(VisionFilter, Convolutions) {
  Sweep(30, [](Trial& trial) {
    const int64_t height = trial.Between(1, 4);
    const int64_t width = trial.Chance(8) ? 31 : trial.Between(1, 6);
    Attributes attributes = AnyBorder(trial);
    attributes["type"] = std::string(trial.OneOf({"uint8", "int16"}));
    const ValueId image = ImageForWindow(trial, height * width);
    const ValueId whole = ExactCoefficients(trial, {height, width});
    const ValueId vertical = ExactCoefficients(trial, {height});
    const ValueId horizontal = ExactCoefficients(trial, {width});
    trial.ExpectMatches({trial.writer.Add("ai.sennit.vision.Convolve", {image, whole}, attributes),
                         trial.writer.Add("ai.sennit.vision.ConvolveSeparable",
                                          {image, vertical, horizontal}, attributes)},
                        "convolve");
  });
}

TEST(VisionFilter, Pyramid) {
  Sweep(25, [](Trial& trial) {
    const ValueId image = trial.Input(Noise(trial, AnyImageShape(trial)));
    const size_t levels = trial.Between(1, 4);
    trial.ExpectMatches(
        trial.writer.AddMany("ai.sennit.vision.GaussianPyramid", {image}, AnyBorder(trial), levels),
        "pyramid");
  });
}

TEST(VisionFilter, BandsCrossFromOneImageToTheNext) {
  Sweep(1, [](Trial& trial) {
    const ValueId images = trial.Input(Noise(trial, {2, 23, 100, 3}));
    trial.ExpectMatches({trial.writer.Add("ai.sennit.vision.Median", {images})}, "median");
  });
}

}  // namespace
}  // namespace sennit::cpu

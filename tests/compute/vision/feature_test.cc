#include "graph/ops/vision/hog.h"
#include "tests/compute/vision/images.h"

namespace sennit::cpu {
namespace {

// Both stages of a detector, as the pass `expand_features` writes them.
void ExpectCornersMatch(Trial& trial, const vision::DetectorNames& names,
                        const Attributes& attributes) {
  const ValueId image = trial.Input(Noise(trial, AnyImageShape(trial, 1)));
  const ValueId scores = trial.writer.Add(names.scoring, {image}, attributes);
  std::vector<ValueId> outputs = trial.writer.AddMany(names.selection, {scores}, attributes, 3);
  outputs.push_back(scores);
  trial.tolerance = 0;
  trial.ExpectMatches(outputs, "peaks");
}

Attributes AnyHog(Trial& trial) {
  const int64_t cell = trial.Between(2, 3);
  const int64_t block = cell * trial.Between(1, 4);
  const int64_t stride = trial.Between(2, 4);
  return {{"cell_size", cell},
          {"block_size", block},
          {"block_stride", stride},
          {"window_height", block + (stride * trial.Between(0, 2))},
          {"window_width", block + (stride * trial.Between(0, 2))},
          {"window_stride", trial.OneOf({stride, 2 * stride, int64_t{6}})},
          {"bins", trial.OneOf<int64_t>({2, 9, 32})},
          {"gamma", trial.Between(0, 1)}};
}

ValueId HogImages(Trial& trial, const vision::Hog& hog) {
  const int64_t spare = trial.Between(0, trial.OneOf({9, 9, 9, 140}));
  return trial.Input(Noise(trial, {trial.Between(1, 2), hog.window_height + trial.Between(0, 6),
                                   hog.window_width + spare, trial.Between(1, 4)}));
}

TEST(Features, Fast) {
  Sweep(40, [](Trial& trial) {
    ExpectCornersMatch(trial, vision::kFastNames,
                       {{"threshold", trial.Between(1, trial.OneOf({40, 255}))},
                        {"suppress", trial.Between(0, 1)},
                        {"max_corners", trial.Between(1, 200)}});
  });
}

TEST(Features, Harris) {
  Sweep(30, [](Trial& trial) {
    ExpectCornersMatch(trial, vision::kHarrisNames,
                       {{"block_size", trial.Between(2, 9)},
                        {"min_distance", trial.OneOf({0.0F, 2.5F, 1000.0F})},
                        {"max_corners", trial.Between(1, 50)}});
  });
}

TEST(Features, HogDescriptor) {
  Sweep(20, [](Trial& trial) {
    const Attributes attributes = AnyHog(trial);
    AttributeReader reader(attributes);
    const ValueId images = HogImages(trial, vision::HogDescriptor(reader));
    trial.ExpectMatches({trial.writer.Add("ai.sennit.vision.HogDescriptor", {images}, attributes)},
                        "hog");
  });
}

TEST(Features, HogDetect) {
  Sweep(15, [](Trial& trial) {
    Attributes attributes = AnyHog(trial);
    attributes.insert({{"scale_step", 1.2F}, {"min_neighbours", trial.Between(0, 1)}});
    AttributeReader reader(attributes);
    const vision::HogDescriptor hog(reader);
    const ValueId images = HogImages(trial, hog);
    const ValueId weights = trial.Weights({hog.length() + trial.Between(0, 1)}, 0.1F);
    const ValueId scores =
        trial.writer.Add(vision::kHogDetectNames.scoring, {images, weights}, attributes);
    std::vector<ValueId> outputs =
        trial.writer.AddMany(vision::kHogDetectNames.selection, {scores, images}, attributes, 3);
    outputs.push_back(scores);
    trial.ExpectMatches(outputs, "group");
  });
}

// The levels are unrelated noise, so one step on each keeps rounding errors from growing.
TEST(Features, OpticalFlow) {
  Sweep(30, [](Trial& trial) {
    Shape shape = {trial.Between(1, 2), trial.Between(1, 70), trial.Between(1, 70), 1};
    const Tensor points = trial.Random({shape[0], 6, 2});
    for (size_t i = 0; float& coordinate : points.elements<float>()) {
      coordinate = (0.5F + (0.55F * coordinate)) * static_cast<float>(shape[2 - (i++ % 2)]);
    }
    const auto frame = [&] { return trial.Input(Noise(trial, shape)); };
    std::vector<ValueId> inputs = {frame(), frame(), trial.Input(points)};
    const int64_t levels = trial.Between(0, 1);
    shape = {shape[0], (shape[1] + 1) / 2, (shape[2] + 1) / 2, 1};
    if (levels > 0) inputs.insert(inputs.end(), {frame(), frame()});
    const Attributes attributes = {{"size", trial.Between(3, trial.OneOf({14, 51}))},
                                   {"levels", levels},
                                   {"iterations", int64_t{1}}};
    trial.tolerance = 1e-4;
    trial.ExpectMatches(trial.writer.AddMany(vision::kTrackPointsName, inputs, attributes, 2),
                        "lucas-kanade");
  });
}

}  // namespace
}  // namespace sennit::cpu

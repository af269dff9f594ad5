// The kernels of the image statistics against the reference backend.
#include <gtest/gtest.h>

#include "tests/compute/vision/images.h"

namespace sennit::cpu {
namespace {

// Noise of few levels, with rare ones on both sides. Some are large enough for threads to share.
ValueId SpeckledImages(Trial& t) {
  const Shape large = {t.Between(1, 2), t.OneOf({2, 3, 201}), 0, t.Between(1, 3)};
  Shape shape = t.Chance(8) ? large : AnyImageShape(t);
  if (shape[2] == 0) shape[2] = 50000 / shape[1];
  const Tensor images = Noise(t, shape);
  const std::span<uint8_t> levels = images.elements<uint8_t>();
  const int64_t spread = t.OneOf({1, 7, 150});
  for (uint8_t& level : levels) level = 100 + (level % spread);
  for (int64_t i = t.Between(0, 12); i > 0; --i) {
    levels[t.Between(0, std::ssize(levels) - 1)] = t.OneOf({0, 9, 250, 255});
  }
  return t.Input(images);
}

void ExpectStatistic(Trial& t, const std::string& name, size_t outputs, std::string_view kernel,
                     const Attributes& attributes = {}) {
  t.tolerance = name == "MeanDeviation" ? 2e-7 : 0;
  t.ExpectMatches(
      t.writer.AddMany("ai.sennit.vision." + name, {SpeckledImages(t)}, attributes, outputs),
      kernel);
}

TEST(CpuStatistics, Histogram) {
  Sweep(20, [](Trial& t) {
    ExpectStatistic(t, "Histogram", 1, "histogram", {{"bins", t.Between(1, 256)}});
  });
}

TEST(CpuStatistics, Equalise) {
  Sweep(20, [](Trial& t) { ExpectStatistic(t, "Equalise", 1, "equalise"); });
}

TEST(CpuStatistics, Integral) {
  Sweep(40, [](Trial& t) { ExpectStatistic(t, "Integral", 1, "integral"); });
}

TEST(CpuStatistics, MeanDeviation) {
  Sweep(30, [](Trial& t) { ExpectStatistic(t, "MeanDeviation", 2, "mean and deviation"); });
}

TEST(CpuStatistics, MinMax) {
  Sweep(40, [](Trial& t) { ExpectStatistic(t, "MinMax", 4, "min and max"); });
}

}  // namespace
}  // namespace sennit::cpu

// The per-pixel kernels against the reference backend.
#include <gtest/gtest.h>

#include "tests/compute/vision/images.h"

namespace sennit::cpu {
namespace {

// Now and then, of more than one tile.
Shape AnyTiledShape(Trial& t) {
  return t.Chance(8) ? Shape{2, 37, t.Between(111, 120), t.Between(1, 4)} : AnyImageShape(t);
}

TEST(CpuPixel, Arithmetic) {
  Sweep(80, [](Trial& t) {
    const std::string name =
        t.OneOf({"AbsDiff", "Add", "Subtract", "Multiply", "And", "Or", "Xor", "Not"});
    Shape shape = AnyTiledShape(t);
    std::vector<ValueId> inputs = {t.Input(Noise(t, shape))};
    if (t.Chance(2)) shape.back() = 1;
    if (t.Chance(2)) shape.erase(shape.begin());
    if (name != "Not") inputs.push_back(t.Input(Noise(t, shape)));
    Attributes attributes;
    if (name == "Multiply") attributes["scale"] = t.OneOf({0.01F, 0.007F, 1.0F / 255, 255.0F});
    t.ExpectMatches({t.writer.Add("ai.sennit.vision." + name, inputs, attributes)}, "arithmetic");
  });
}

TEST(CpuPixel, Threshold) {
  Sweep(30, [](Trial& t) {
    const std::string mode =
        t.OneOf({"binary", "binary_inverted", "truncate", "to_zero", "to_zero_inverted"});
    Attributes attributes = {{"mode", mode}, {"threshold", t.Between(0, 255)}};
    if (mode.starts_with("binary")) attributes["value"] = t.Between(0, 255);
    const ValueId image = t.Input(Noise(t, AnyTiledShape(t)));
    t.ExpectMatches({t.writer.Add("ai.sennit.vision.Threshold", {image}, attributes)}, "threshold");
  });
}

TEST(CpuPixel, Range) {
  Sweep(25, [](Trial& t) {
    const Shape shape = AnyTiledShape(t);
    Ints lower(t.Chance(3) ? 1 : shape.back());
    Ints upper = lower;
    for (int64_t& bound : lower) bound = t.Between(0, 80);
    for (int64_t& bound : upper) bound = t.Between(150, 255);
    const Attributes attributes = {
        {"mode", "range"}, {"lower", lower}, {"upper", upper}, {"value", t.Between(1, 255)}};
    const ValueId image = t.Input(Noise(t, shape));
    t.ExpectMatches({t.writer.Add("ai.sennit.vision.Threshold", {image}, attributes)}, "range");
  });
}

TEST(CpuPixel, Lookup) {
  Sweep(30, [](Trial& t) {
    const Shape shape = AnyTiledShape(t);
    const auto table = t.OneOf<Shape>({{256}, {shape[3], 256}, {shape[0], shape[3], 256}});
    const std::vector inputs = {t.Input(Noise(t, shape)), t.Input(Noise(t, table))};
    t.ExpectMatches({t.writer.Add("ai.sennit.vision.Lookup", inputs)}, "lookup");
  });
}

TEST(CpuPixel, MagnitudeAndPhase) {
  Sweep(15, [](Trial& t) {
    const Shape shape = AnyTiledShape(t);
    const std::vector inputs = {t.Input(Noise(t, shape, DataType::kInt16)),
                                t.Input(Noise(t, shape, DataType::kInt16))};
    const std::string norm = t.OneOf({"l1", "l2"});
    const std::string unit = t.OneOf({"radians", "degrees"});
    t.tolerance = 4e-7;
    t.ExpectMatches({t.writer.Add("ai.sennit.vision.Magnitude", inputs, {{"norm", norm}}),
                     t.writer.Add("ai.sennit.vision.Phase", inputs, {{"unit", unit}})},
                    "polar", unit == "radians" ? 1 : 57);
  });
}

}  // namespace
}  // namespace sennit::cpu

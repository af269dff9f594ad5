#include "tests/compute/vision/images.h"

namespace sennit::cpu {
namespace {

TEST(VisionColour, ConvertsEveryPairOfFormats) {
  Sweep(120, [](Trial& trial) {
    const std::string source = trial.OneOf({"rgb", "bgr", "grey", "nv12", "i420"});
    const std::string target = source == "grey"
                                   ? trial.OneOf({"rgb", "bgr"})
                                   : trial.OneOf({"rgb", "bgr", "grey", "nv12", "i420"});
    if (source == target) return;
    const bool from_yuv = source == "nv12" || source == "i420";
    const bool yuv = from_yuv || target == "nv12" || target == "i420";
    Shape shape = AnyImageShape(trial, from_yuv || source == "grey" ? 1 : 3);
    if (yuv) shape[1] *= from_yuv ? 3 : 2;
    if (yuv) shape[2] *= trial.OneOf({2, 2, 2, 18});
    trial.ExpectMatches(
        {trial.writer.Add("ai.sennit.vision.ConvertColour", {trial.Input(Noise(trial, shape))},
                          {{"source", source}, {"target", target}})},
        yuv ? "4:2:0" : "colour");
  });
}

TEST(VisionColour, ExtractsChannels) {
  Sweep(30, [](Trial& trial) {
    const Shape shape = AnyImageShape(trial);
    trial.ExpectMatches(
        {trial.writer.Add("ai.sennit.vision.ExtractChannel", {trial.Input(Noise(trial, shape))},
                          {{"channel", trial.Between(0, shape[3] - 1)}})},
        "extract channel");
  });
}

TEST(VisionColour, CombinesChannels) {
  Sweep(30, [](Trial& trial) {
    const Shape shape = AnyImageShape(trial, 1);
    std::vector<ValueId> planes(trial.Between(2, 4));
    for (ValueId& plane : planes) plane = trial.Input(Noise(trial, shape));
    trial.ExpectMatches({trial.writer.Add("ai.sennit.vision.CombineChannels", planes)},
                        "combine channels");
  });
}

TEST(VisionColour, ConvertsDepths) {
  Sweep(100, [](Trial& trial) {
    using enum DataType;
    const DataType source = trial.OneOf({kUint8, kUint16, kInt16, kInt32, kFloat32});
    const Shape shape = AnyImageShape(trial);
    const Tensor images =
        source == kFloat32 ? trial.Random(shape, 70000) : Noise(trial, shape, source);
    const std::string type = trial.OneOf({"uint8", "uint16", "int16", "fp32"});
    trial.tolerance = 0;
    trial.ExpectMatches({trial.writer.Add("ai.sennit.vision.ConvertDepth", {trial.Input(images)},
                                          {{"type", type},
                                           {"scale", trial.OneOf({1.0F, 0.5F, -0.003F, 1e-5F})},
                                           {"offset", trial.OneOf({0.0F, 100.1F})}})},
                        "depth");
  });
}

TEST(VisionColour, Normalises) {
  Sweep(30, [](Trial& trial) {
    const Shape shape = AnyImageShape(trial);
    const Floats mean = ToVector<float>(trial.Random({trial.OneOf<int64_t>({1, shape[3]})}));
    trial.ExpectMatches(
        {trial.writer.Add("ai.sennit.vision.Normalise", {trial.Input(Noise(trial, shape))},
                          {{"mean", mean}, {"deviation", Floats{0.23F}}})},
        "normalise");
  });
}

}  // namespace
}  // namespace sennit::cpu

// Corners and optical flow. docs/vision/feature.md defines them.
#pragma once

#include <array>

#include "graph/ops/vision/image.h"

namespace sennit::vision {

// A detector is split in two, so that any device can score while the host sorts. Each stage is an
// internal operator with the detector's attributes.
enum class DetectorStage : uint8_t { kWhole, kScoring, kSelection };

struct DetectorNames {
  std::string_view whole;
  std::string_view scoring;
  std::string_view selection;
};

inline constexpr DetectorNames kFastNames = {"ai.sennit.vision.FastCorners", "ai.sennit.FastScores",
                                             "ai.sennit.SelectFastCorners"};
inline constexpr DetectorNames kHarrisNames = {
    "ai.sennit.vision.HarrisCorners", "ai.sennit.HarrisScores", "ai.sennit.SelectHarrisCorners"};
inline constexpr DetectorNames kHogDetectNames = {
    "ai.sennit.vision.HogDetect", "ai.sennit.HogScores", "ai.sennit.SelectHogWindows"};
inline constexpr std::array kDetectorNames = {kFastNames, kHarrisNames, kHogDetectNames};

// OpticalFlow on pyramids that other nodes have built.
inline constexpr std::string_view kTrackPointsName = "ai.sennit.TrackPoints";

// Both coordinates of a point that pads a list, or is lost.
inline constexpr float kNoPoint = -1;

// What the operators of this family find beyond an image.
inline constexpr Border kFeatureBorder = {Border::Mode::kReflect};

// Scoring gives an image of scores, and selection takes one.
struct Corners : ImageOperator {
  Corners(DetectorStage stage, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  DetectorStage stage;
  int64_t max_corners;
};

struct FastCorners final : Corners {
  FastCorners(DetectorStage stage, AttributeReader& attributes);
  double Flops(const ShapeContext& context) const override;

  int64_t threshold;
  bool suppress;
};

struct HarrisCorners final : Corners {
  HarrisCorners(DetectorStage stage, AttributeReader& attributes);
  double Flops(const ShapeContext& context) const override;

  // Multiplies the response of integer gradients, to give OpenCV's units.
  float scale() const;

  int64_t block_size;
  float k;
  float quality;
  float min_distance;
};

struct OpticalFlow final : ImageOperator {
  // With pyramids, each further level adds a previous and a next image.
  enum Input : uint8_t { kPrevious, kNext, kPoints };
  static constexpr int64_t kMaxLevels = 8;
  // The most that 32 kB of a device's local memory holds.
  static constexpr int64_t kMaxSize = 51;

  static constexpr size_t PreviousInput(size_t level) { return level == 0 ? 0 : (2 * level) + 1; }
  static constexpr size_t NextInput(size_t level) { return PreviousInput(level) + 1; }

  OpticalFlow(bool has_pyramids, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  bool IsPerImage(size_t /*input*/, size_t /*rank*/) const override { return true; }

  // The image, and those of its halvings that are larger than the window.
  std::vector<ImageShape> Pyramid(ImageShape image) const;

  bool has_pyramids;
  int64_t size;
  int64_t levels;
  int64_t iterations;
  float epsilon;
  float min_eigenvalue;
};

}  // namespace sennit::vision

// Corners' scores, HOG and optical flow. Selection is left to the host.
#include <cmath>

#include "compute/opencl/vision/families.h"
#include "graph/ops/vision/hog.h"

namespace sennit::opencl {
namespace feature {
namespace {

void LaunchCornerScores(KernelBuilder& builder, const KernelRequest& request) {
  const vision::ImageShape shape(request.shape(0));
  const int64_t count = shape.images * shape.image_elements();
  const ProgramSpec program = {"vision/border.cl", "vision/corners.cl"};
  if (const auto* fast = request.node.as<vision::FastCorners>()) {
    return builder.LaunchEach(
        program, "fast_scores", count,
        {Output{}, Input{0}, count, shape.height, shape.width, fast->threshold});
  }
  const auto& harris = *request.node.as<vision::HarrisCorners>();
  builder.LaunchEach(program, "harris_scores", count,
                     {Output{}, Input{0}, count, shape.height, shape.width, harris.block_size,
                      harris.k, harris.scale()});
}

// hog.cl's `Level`.
Argument LevelArgument(const vision::Hog& op, const vision::HogLevel& level, int64_t channels) {
  const int64_t step = op.grid_step();
  const std::array fields = {channels,
                             level.height,
                             level.width,
                             level.grid_rows,
                             level.grid_columns,
                             step,
                             level.rows,
                             level.columns,
                             op.block_size,
                             op.cells(),
                             op.bins,
                             op.blocks_down(),
                             op.blocks_across(),
                             op.block_stride / step,
                             op.window_stride / step};
  std::array<cl_int, fields.size()> narrow{};
  std::ranges::copy(fields, narrow.begin());
  return Argument::Bits(narrow);
}

void LaunchHog(KernelBuilder& builder, const KernelRequest& request) {
  const auto& op = *request.node.as<vision::Hog>();
  const vision::ImageShape shape(request.shape(0));
  const std::vector<vision::HogLevel> levels = op.Levels(shape.height, shape.width);
  ProgramSpec program = {"vision/border.cl", "vision/hog.cl"};
  program.Define("MAX_BINS", vision::Hog::kMaxBins);
  const auto upload = [&](const auto& table) {
    return builder.Upload(std::as_bytes(std::span(table)));
  };
  const auto floats_per_image = [&](int64_t count) {
    return builder.AddScratch(shape.images * count * sizeof(float));
  };
  // A table, since a device's square root may round differently.
  std::array<float, 256> tone_table{};
  for (size_t i = 0; i < tone_table.size(); ++i) {
    tone_table[i] = op.gamma ? std::sqrt(static_cast<float>(i)) : static_cast<float>(i);
  }
  const SharedBuffer tones = upload(tone_table);
  const SharedBuffer weights = upload(op.CellWeights());
  const Scratch scaled = floats_per_image(shape.image_elements());
  const Scratch votes = floats_per_image(shape.height * shape.width * 2);
  const Scratch grid =
      floats_per_image(levels[0].grid_rows * levels[0].grid_columns * op.block_length());

  for (const vision::HogLevel& level : levels) {
    const Argument layout = LevelArgument(op, level, shape.channels);
    std::vector<vision::HogTap> taps = vision::HogTaps(shape.height, level.height);
    std::ranges::copy(vision::HogTaps(shape.width, level.width), std::back_inserter(taps));
    const int64_t pixels = shape.images * level.height * level.width;
    const int64_t elements = pixels * shape.channels;
    const int64_t blocks = shape.images * level.grid_rows * level.grid_columns;
    const int64_t windows = shape.images * level.windows();
    builder.LaunchEach(
        program, "hog_shrink", elements,
        {scaled, Input{0}, upload(taps), tones, elements, layout, shape.height, shape.width});
    builder.LaunchEach(program, "hog_votes", pixels, {votes, scaled, pixels, layout});
    builder.LaunchEach(program, "hog_blocks", blocks, {grid, votes, weights, blocks, layout});
    if (request.has(1)) {
      builder.LaunchEach(
          program, "hog_scores", windows,
          {Output{}, grid, Input{1}, windows, layout, request.shape(1)[0] > op.length(),
           level.first_window, vision::CountWindows(levels)});
    } else {
      const int64_t count = windows * op.length();
      builder.LaunchEach(program, "hog_descriptors", count, {Output{}, grid, count, layout});
    }
  }
}

void LaunchFlow(KernelBuilder& builder, const KernelRequest& request) {
  using Flow = vision::OpticalFlow;
  constexpr int64_t kGroup = 32;
  const auto& op = *request.node.as<Flow>();
  const std::vector<vision::ImageShape> pyramid = op.Pyramid(vision::ImageShape(request.shape(0)));
  const int64_t points = request.shape(Flow::kPoints)[1];
  const size_t groups = pyramid[0].images * points;
  ProgramSpec program = {"vision/border.cl", "vision/optical_flow.cl"};
  program.Define("GROUP", kGroup)
      .Define("MAX_SIZE", Flow::kMaxSize)
      .Define("NO_POINT", static_cast<int64_t>(vision::kNoPoint));
  Argument guesses = Input{Flow::kPoints};
  for (size_t level = pyramid.size(); level-- > 0;) {
    const Argument moved =
        level == 0 ? Argument(Output{}) : Argument(builder.AddScratch(groups * 2 * sizeof(float)));
    builder.Launch(
        program, "track_points", {groups}, {kGroup},
        {moved, Output{1}, Input{Flow::kPoints}, guesses, Input{Flow::PreviousInput(level)},
         Input{Flow::NextInput(level)}, points, pyramid[0].height, pyramid[0].width,
         pyramid[level].height, pyramid[level].width, level, level + 1 == pyramid.size(), op.size,
         op.iterations, op.epsilon, op.min_eigenvalue});
    guesses = moved;
  }
}

struct Method {
  std::string_view op_type;
  std::string_view name;
  void (*launch)(KernelBuilder& builder, const KernelRequest& request);
};

constexpr auto kMethods = std::to_array<Method>({
    {vision::kFastNames.scoring, "fast", LaunchCornerScores},
    {vision::kHarrisNames.scoring, "harris", LaunchCornerScores},
    {vision::kHogDetectNames.scoring, "hog", LaunchHog},
    {"ai.sennit.vision.HogDescriptor", "hog", LaunchHog},
    {vision::kTrackPointsName, "lucas-kanade", LaunchFlow},
});

bool Supports(const Graph& /*graph*/, const Node& node) {
  return std::ranges::count(kMethods, node.op_type(), &Method::op_type) != 0;
}

void Propose(const KernelRequest& request, const DeviceInfo& /*device*/, Candidates& candidates) {
  for (const Method& method : kMethods) {
    if (method.op_type != request.node.op_type()) continue;
    candidates.push_back({std::string(method.name), [&request, &method](KernelBuilder& builder) {
                            method.launch(builder, request);
                          }});
  }
}

}  // namespace
}  // namespace feature

const Family kFeatureFamily = {feature::Supports, feature::Propose};

}  // namespace sennit::opencl

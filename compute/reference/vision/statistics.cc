#include "graph/ops/vision/statistics.h"

#include <cmath>
#include <numeric>

#include "compute/reference/vision/families.h"
#include "compute/reference/vision/image_view.h"

namespace sennit::reference {
namespace {

using ChannelLevels = std::vector<uint8_t>;

// Calls `visit(index, levels)` for each channel of each image, with its pixels in rows. The index
// is into [N,C].
void ForEachImageChannel(const Tensor& images, const auto& visit) {
  const ImageView<uint8_t> input(images);
  ChannelLevels levels(input.height * input.width);
  for (int64_t index = 0; index < input.images * input.channels; ++index) {
    const uint8_t* first = &input.at(index / input.channels, 0, 0, index % input.channels);
    for (size_t i = 0; i < levels.size(); ++i) levels[i] = first[i * input.channels];
    visit(index, levels);
  }
}

absl::Status RunHistogram(const vision::Histogram& op, const Call& call) {
  const std::span<int32_t> counts = call.outputs[0].elements<int32_t>();
  std::ranges::fill(counts, 0);
  ForEachImageChannel(call.inputs[0], [&](int64_t index, const ChannelLevels& levels) {
    for (const uint8_t level : levels) ++counts[(index * op.bins) + op.BinOf(level)];
  });
  return absl::OkStatus();
}

absl::Status RunEqualise(const vision::Equalise& /*op*/, const Call& call) {
  std::vector<std::array<uint8_t, vision::kByteLevels>> tables;
  ForEachImageChannel(call.inputs[0], [&](int64_t /*index*/, const ChannelLevels& levels) {
    vision::LevelCounts counts{};
    for (const uint8_t level : levels) ++counts[level];
    tables.push_back(vision::Equalise::Table(counts));
  });
  const ImageView<uint8_t> input(call.inputs[0]);
  ImageView<uint8_t>(call.outputs[0]).Fill([&](int64_t n, int64_t y, int64_t x, int64_t c) {
    return tables[(n * input.channels) + c][input.at(n, y, x, c)];
  });
  return absl::OkStatus();
}

absl::Status RunIntegral(const vision::Integral& /*op*/, const Call& call) {
  const ImageView<uint8_t> input(call.inputs[0]);
  const ImageView<uint32_t> sums(call.outputs[0]);
  sums.Fill([&](int64_t n, int64_t y, int64_t x, int64_t c) -> uint32_t {
    if (y == 0 || x == 0) return 0;
    return input.at(n, y - 1, x - 1, c) + sums.at(n, y - 1, x, c) + sums.at(n, y, x - 1, c) -
           sums.at(n, y - 1, x - 1, c);
  });
  return absl::OkStatus();
}

absl::Status RunMeanDeviation(const vision::MeanDeviation& /*op*/, const Call& call) {
  using enum vision::MeanDeviation::Output;
  ForEachImageChannel(call.inputs[0], [&](int64_t index, const ChannelLevels& levels) {
    const auto count = static_cast<double>(levels.size());
    const double mean = std::accumulate(levels.begin(), levels.end(), 0.0) / count;
    double squares = 0;
    for (const uint8_t level : levels) squares += (level - mean) * (level - mean);
    call.outputs[kMean].elements<float>()[index] = static_cast<float>(mean);
    call.outputs[kDeviation].elements<float>()[index] =
        static_cast<float>(std::sqrt(squares / count));
  });
  return absl::OkStatus();
}

absl::Status RunMinMax(const vision::MinMax& /*op*/, const Call& call) {
  using enum vision::MinMax::Output;
  const int64_t width = call.inputs[0].shape()[vision::kWidth];
  ForEachImageChannel(call.inputs[0], [&](int64_t index, const ChannelLevels& levels) {
    const auto give = [&](auto found, size_t level_output, size_t point_output) {
      const int64_t pixel = found - levels.begin();
      call.outputs[level_output].elements<uint8_t>()[index] = *found;
      int32_t* point = &call.outputs[point_output].elements<int32_t>()[2 * index];
      point[0] = static_cast<int32_t>(pixel % width);
      point[1] = static_cast<int32_t>(pixel / width);
    };
    give(std::ranges::min_element(levels), kMinimum, kMinimumAt);
    give(std::ranges::max_element(levels), kMaximum, kMaximumAt);
  });
  return absl::OkStatus();
}

}  // namespace

void AddVisionStatistics(Implementations& implementations) {
  implementations.Add("ai.sennit.vision.Histogram", RunHistogram);
  implementations.Add("ai.sennit.vision.Equalise", RunEqualise);
  implementations.Add("ai.sennit.vision.Integral", RunIntegral);
  implementations.Add("ai.sennit.vision.MeanDeviation", RunMeanDeviation);
  implementations.Add("ai.sennit.vision.MinMax", RunMinMax);
}

}  // namespace sennit::reference

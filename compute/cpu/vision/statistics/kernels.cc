#include <cmath>
#include <cstring>

#include "absl/numeric/int128.h"
#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/pixel/planes.h"
#include "compute/cpu/vision/statistics/microkernels.h"
#include "graph/ops/vision/statistics.h"

namespace sennit::cpu {
namespace {

// Threads share an image by taking parts of it, which are joined afterwards.
class StatisticKernel : public IsaKernel {
 protected:
  StatisticKernel(const KernelRequest& request, const Microkernels& isa, std::string_view method)
      : IsaKernel(isa, method),
        loops_(*isa.vision->statistics),
        shape_(request.shape(0)),
        pixels_(shape_.height * shape_.width),
        most_parts_(std::clamp<size_t>(pixels_ / kLeastPartPixels, 1,
                                       DivideUp(kMostTasks, shape_.images))) {}

  size_t Parts(const ThreadPool& pool) const {
    return std::min(most_parts_, DivideUp(pool.threads(), shape_.images));
  }

  // Calls `visit(image, part)`.
  void ParallelParts(ThreadPool& pool, size_t parts, const auto& visit) const {
    ParallelRanges(pool, shape_.images * parts, shape_.image_elements() / parts, [&](Range tasks) {
      for (size_t task = tasks.begin; task < tasks.end; ++task) visit(task / parts, task % parts);
    });
  }

  static constexpr size_t kLeastPartPixels = 4 * kTilePixels;
  static constexpr size_t kMostTasks = 64;

  const StatisticsMicrokernels& loops_;
  vision::ImageShape shape_;
  size_t pixels_;
  size_t most_parts_;
};

// Reduces each channel of each image to a `Summary`.
template <typename Summary>
class SummaryKernel : public StatisticKernel {
 protected:
  SummaryKernel(const KernelRequest& request, const Microkernels& isa, std::string_view method)
      : StatisticKernel(request, isa, method), count_(shape_.images * shape_.channels) {
    traits_.scratch_bytes = most_parts_ * count_ * sizeof(Summary);
  }

  // Sets a summary for each channel from some of an image's pixels, at least one.
  virtual void SummarisePart(const uint8_t* image, Range pixels, Summary* summaries) const = 0;
  virtual void Join(Summary& summary, const Summary& later) const = 0;

  // [N][C], at the start of the scratch memory.
  std::span<const Summary> Summarise(const KernelArgs& args) const {
    auto* summaries = reinterpret_cast<Summary*>(args.scratch);
    const size_t parts = Parts(args.pool);
    ParallelParts(args.pool, parts, [&](size_t image, size_t part) {
      SummarisePart(args.input<uint8_t>(0) + (image * shape_.image_elements()),
                    Share(pixels_, part, parts),
                    summaries + (part * count_) + (image * shape_.channels));
    });
    for (size_t i = count_; i < parts * count_; ++i) Join(summaries[i % count_], summaries[i]);
    return {summaries, count_};
  }

  // Calls `visit(channel, plane, tile)`, tile after tile.
  void ForEachTilePlane(const uint8_t* image, Range pixels, const auto& visit) const {
    for (size_t first = pixels.begin; first < pixels.end; first += kTilePixels) {
      const Range tile{first, std::min(first + kTilePixels, pixels.end)};
      ForEachPlane(*isa_.vision->pixel, image, shape_.channels, tile,
                   [&](size_t channel, const uint8_t* plane) { visit(channel, plane, tile); });
    }
  }

  size_t count_;
};

class CountingKernel : public SummaryKernel<vision::LevelCounts> {
 protected:
  using SummaryKernel::SummaryKernel;

 private:
  void SummarisePart(const uint8_t* image, Range pixels, vision::LevelCounts* counts) const final {
    // Neighbours count in different tables, so that equal ones do not wait for each other. Any
    // number of channels divides that of the tables, whose slack keeps them off one cache set.
    constexpr size_t kTables = 12;
    uint32_t tables[kTables][vision::kByteLevels + 16] = {};
    const size_t channels = shape_.channels;
    const uint8_t* next = image + (pixels.begin * channels);
    size_t left = pixels.size() * channels;
    for (; left >= kTables; left -= kTables, next += kTables) {
#pragma GCC unroll 12
      for (size_t i = 0; i < kTables; ++i) ++tables[i][next[i]];
    }
    for (size_t i = 0; i < left; ++i) ++tables[i][next[i]];
    for (size_t channel = 0; channel < channels; ++channel) {
      vision::LevelCounts sums{};
      for (size_t i = channel; i < kTables; i += channels) {
        for (size_t level = 0; level < sums.size(); ++level) sums[level] += tables[i][level];
      }
      counts[channel] = sums;
    }
  }

  void Join(vision::LevelCounts& counts, const vision::LevelCounts& later) const final {
    std::ranges::transform(counts, later, counts.begin(), std::plus());
  }
};

class HistogramKernel final : public CountingKernel {
 public:
  HistogramKernel(const KernelRequest& request, const Microkernels& isa)
      : CountingKernel(request, isa, "histogram"), op_(*request.node.as<vision::Histogram>()) {}

  absl::Status Run(const KernelArgs& args) const override {
    auto* bins = args.output<uint32_t>();
    std::fill_n(bins, count_ * op_.bins, 0);
    for (const vision::LevelCounts& counts : Summarise(args)) {
      for (size_t level = 0; level < counts.size(); ++level)
        bins[op_.BinOf(level)] += counts[level];
      bins += op_.bins;
    }
    return absl::OkStatus();
  }

 private:
  const vision::Histogram& op_;
};

class EqualiseKernel final : public CountingKernel {
 public:
  EqualiseKernel(const KernelRequest& request, const Microkernels& isa)
      : CountingKernel(request, isa, "equalise"), tables_offset_(traits_.scratch_bytes) {
    traits_.scratch_bytes += count_ * vision::kByteLevels;
    traits_.in_place_inputs = {0};
  }

  absl::Status Run(const KernelArgs& args) const override {
    auto* tables = reinterpret_cast<uint8_t*>(args.scratch + tables_offset_);
    uint8_t* next = tables;
    for (const vision::LevelCounts& counts : Summarise(args)) {
      next = std::ranges::copy(vision::Equalise::Table(counts), next).out;
    }
    ParallelTiles(args.pool, shape_, [&](size_t image, Range tile) {
      LookUpPlanes(*isa_.vision->pixel, tables + (image * shape_.channels * vision::kByteLevels),
                   args.input<uint8_t>(0), shape_.channels, tile, args.output<uint8_t>());
    });
    return absl::OkStatus();
  }

 private:
  size_t tables_offset_;
};

class MeanDeviationKernel final : public SummaryKernel<LevelMoments> {
 public:
  MeanDeviationKernel(const KernelRequest& request, const Microkernels& isa)
      : SummaryKernel(request, isa, "mean and deviation") {}

  absl::Status Run(const KernelArgs& args) const override {
    using enum vision::MeanDeviation::Output;
    const auto count = static_cast<double>(pixels_);
    for (size_t i = 0; const auto [sum, squares] : Summarise(args)) {
      const absl::uint128 spread = (absl::uint128(squares) * pixels_) - (absl::uint128(sum) * sum);
      args.output<float>(kMean)[i] = static_cast<double>(sum) / count;
      args.output<float>(kDeviation)[i++] = std::sqrt(static_cast<double>(spread)) / count;
    }
    return absl::OkStatus();
  }

 private:
  void SummarisePart(const uint8_t* image, Range pixels, LevelMoments* moments) const override {
    // Another thread's results may share a cache line with these.
    std::array<LevelMoments, vision::kMaxChannels> own{};
    ForEachTilePlane(image, pixels, [&](size_t channel, const uint8_t* plane, Range tile) {
      loops_.add_moments(plane, tile.size(), own[channel]);
    });
    std::copy_n(own.begin(), shape_.channels, moments);
  }

  void Join(LevelMoments& moments, const LevelMoments& later) const override {
    moments.sum += later.sum;
    moments.squares += later.squares;
  }
};

struct Extremes {
  struct Place {
    uint8_t level;
    size_t pixel;
  };

  Place least;
  Place greatest;
};

class MinMaxKernel final : public SummaryKernel<Extremes> {
 public:
  MinMaxKernel(const KernelRequest& request, const Microkernels& isa)
      : SummaryKernel(request, isa, "min and max") {}

  absl::Status Run(const KernelArgs& args) const override {
    using enum vision::MinMax::Output;
    for (size_t i = 0; const Extremes& extremes : Summarise(args)) {
      const auto give = [&](Extremes::Place place, size_t level_output, size_t point_output) {
        args.output<uint8_t>(level_output)[i] = place.level;
        args.output<int32_t>(point_output)[2 * i] = place.pixel % shape_.width;
        args.output<int32_t>(point_output)[(2 * i) + 1] = place.pixel / shape_.width;
      };
      give(extremes.least, kMinimum, kMinimumAt);
      give(extremes.greatest, kMaximum, kMaximumAt);
      ++i;
    }
    return absl::OkStatus();
  }

 private:
  void SummarisePart(const uint8_t* image, Range pixels, Extremes* extremes) const override {
    for (int64_t channel = 0; channel < shape_.channels; ++channel) {
      const Extremes::Place first{image[(pixels.begin * shape_.channels) + channel], pixels.begin};
      extremes[channel] = {first, first};
    }
    ForEachTilePlane(image, pixels, [&](size_t channel, const uint8_t* plane, Range tile) {
      const auto update = [&](Extremes::Place& place, uint8_t level) {
        if (level == place.level) return;
        const auto* found = static_cast<const uint8_t*>(std::memchr(plane, level, tile.size()));
        place = {level, tile.begin + (found - plane)};
      };
      auto& [least, greatest] = extremes[channel];
      const LevelBounds bounds =
          loops_.widen_bounds(plane, tile.size(), {least.level, greatest.level});
      update(least, bounds.least);
      update(greatest, bounds.greatest);
    });
  }

  void Join(Extremes& extremes, const Extremes& later) const override {
    if (later.least.level < extremes.least.level) extremes.least = later.least;
    if (later.greatest.level > extremes.greatest.level) extremes.greatest = later.greatest;
  }
};

// A part is a band of rows. The output rows between bands come first, from the bands' column sums.
class IntegralKernel final : public StatisticKernel {
 public:
  IntegralKernel(const KernelRequest& request, const Microkernels& isa)
      : StatisticKernel(request, isa, "integral"), row_(shape_.row_elements()) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t bands = std::min<size_t>(Parts(args.pool), shape_.height);
    const auto rows_of = [&](size_t band) { return Share(shape_.height, band, bands); };
    ParallelParts(args.pool, bands, [&](size_t image, size_t band) {
      SumBand(args, image, band == 0 ? Range{} : rows_of(band - 1));
    });
    for (int64_t image = 0; image < shape_.images; ++image) {
      for (size_t band = 1; band + 1 < bands; ++band) {
        const uint32_t* top = OutputRow(args, image, rows_of(band).begin);
        uint32_t* bottom = OutputRow(args, image, rows_of(band).end);
        std::transform(top, top + row_, bottom, bottom, std::plus());
      }
    }
    ParallelParts(args.pool, bands, [&](size_t image, size_t band) {
      const Range rows = rows_of(band);
      const size_t end = band + 1 < bands ? rows.end - 1 : rows.end;
      for (size_t y = rows.begin; y < end; ++y) {
        loops_.integrate_row(InputRow(args, image, y), row_, shape_.channels,
                             OutputRow(args, image, y), StartRow(args, image, y + 1));
      }
    });
    return absl::OkStatus();
  }

 private:
  const uint8_t* InputRow(const KernelArgs& args, size_t image, size_t y) const {
    return args.input<uint8_t>(0) + (((image * shape_.height) + y) * row_);
  }

  // After its first pixel.
  uint32_t* OutputRow(const KernelArgs& args, size_t image, size_t y) const {
    const size_t row = (image * (shape_.height + 1)) + y;
    return args.output<uint32_t>() + (row * (row_ + shape_.channels)) + shape_.channels;
  }

  // The same, and clears that pixel.
  uint32_t* StartRow(const KernelArgs& args, size_t image, size_t y) const {
    uint32_t* row = OutputRow(args, image, y);
    std::fill(row - shape_.channels, row, 0);
    return row;
  }

  // Sets the output row below a band as if nothing lay above the band.
  void SumBand(const KernelArgs& args, size_t image, Range rows) const {
    uint32_t* sums = StartRow(args, image, rows.end);
    std::fill_n(sums, row_, 0);
    if (rows.size() == 0) return;
    for (size_t y = rows.begin; y < rows.end; ++y) {
      loops_.add_row(InputRow(args, image, y), row_, sums);
    }
    for (size_t i = shape_.channels; i < row_; ++i) sums[i] += sums[i - shape_.channels];
  }

  size_t row_;
};

}  // namespace

MaybeKernel CreateStatisticsKernel(const KernelRequest& request, const Microkernels& isa) {
  const Node& node = request.node;
  if (node.as<vision::Histogram>()) return std::make_unique<HistogramKernel>(request, isa);
  if (node.as<vision::Equalise>()) return std::make_unique<EqualiseKernel>(request, isa);
  if (node.as<vision::Integral>()) return std::make_unique<IntegralKernel>(request, isa);
  if (node.as<vision::MeanDeviation>()) return std::make_unique<MeanDeviationKernel>(request, isa);
  if (node.as<vision::MinMax>()) return std::make_unique<MinMaxKernel>(request, isa);
  return nullptr;
}

}  // namespace sennit::cpu

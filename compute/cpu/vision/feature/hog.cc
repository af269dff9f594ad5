#include "compute/cpu/vision/feature/kernels.h"

namespace sennit::cpu::feature {
namespace {

// For each level of each image: scales it, computes every block once, and then copies or scores the
// windows.
class HogWindows final : public IsaKernel {
 public:
  HogWindows(const Microkernels& isa, const KernelRequest& request)
      : IsaKernel(isa, "hog"),
        op_(*request.node.as<vision::Hog>()),
        shape_(request.shape(0)),
        levels_(op_.Levels(shape_.height, shape_.width)),
        weights_(op_.CellWeights()),
        weight_count_(request.has(1) ? request.shape(1)[0] : 0),
        phases_(op_.block_stride / op_.grid_step()),
        pitch_(AlignUp(shape_.width + 2, kFeatureSlack) + kFeatureSlack) {
    for (const vision::HogLevel& level : std::span(levels_).subspan(1)) {
      taps_.push_back({vision::HogTaps(shape_.height, level.height),
                       vision::HogTaps(shape_.width, level.width)});
    }
    grid_floats_ = BlockOffset(levels_[0], 0, levels_[0].grid_columns);
    traits_.scratch_bytes =
        (grid_floats_ * sizeof(float)) + (taps_.empty() ? 0 : shape_.image_elements());
    traits_.thread_scratch_bytes =
        pitch_ * ((3 * shape_.channels) + Columns(nullptr).depth()) * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    auto* grid = reinterpret_cast<float*>(args.scratch);
    auto* scaled = reinterpret_cast<uint8_t*>(grid + grid_floats_);
    for (int64_t image = 0; image < shape_.images; ++image) {
      const uint8_t* pixels = args.input<uint8_t>(0) + (image * shape_.image_elements());
      for (size_t i = 0; i < levels_.size(); ++i) {
        const vision::HogLevel& level = levels_[i];
        if (i > 0) Shrink(args, taps_[i - 1], pixels, scaled);
        ParallelBands(args.pool, level.grid_rows, 1, [&](Range rows, int thread) {
          auto* scratch = args.thread_scratch<float>(thread);
          std::fill_n(scratch, 3 * shape_.channels * pitch_, 0.0F);
          for (size_t row = rows.begin; row < rows.end; ++row) {
            ComputeBlocks(level, i == 0 ? pixels : scaled, static_cast<int64_t>(row), scratch,
                          grid);
          }
        });
        FinishWindows(args, image, level, grid);
      }
    }
    return absl::OkStatus();
  }

 private:
  struct Taps {
    std::vector<vision::HogTap> rows;
    std::vector<vision::HogTap> columns;
  };

  HogColumns Columns(float* sums) const {
    return {sums, static_cast<size_t>(op_.cells()), static_cast<size_t>(op_.bins)};
  }

  // The grid is [column][row % phases][row / phases], so each column of a window is contiguous.
  int64_t BlockOffset(const vision::HogLevel& level, int64_t row, int64_t column) const {
    const int64_t run = (level.grid_rows + phases_ - 1) / phases_;
    return ((((column * phases_) + (row % phases_)) * run) + (row / phases_)) * op_.block_length();
  }

  void Shrink(const KernelArgs& args, const Taps& taps, const uint8_t* from, uint8_t* to) const {
    const int64_t channels = shape_.channels;
    const int64_t stride = shape_.row_elements();
    ParallelBands(args.pool, taps.rows.size(), 16, [&](Range rows, int thread) {
      auto* blend = args.thread_scratch<uint16_t>(thread);
      for (size_t y = rows.begin; y < rows.end; ++y) {
        const uint8_t* upper = from + (taps.rows[y].first * stride);
        isa_.vision->feature->blend_rows(upper, upper + stride, stride, taps.rows[y].weight, blend);
        for (int64_t channel = 0; channel < channels; ++channel) {
          ShrinkAcross(taps.columns, blend + channel, channels,
                       to + (y * taps.columns.size() * channels) + channel);
        }
      }
    });
  }

  static void ShrinkAcross(std::span<const vision::HogTap> taps, const uint16_t* from,
                           int64_t channels, uint8_t* to) {
    for (const auto [x, weight] : taps) {
      const uint16_t* left = from + (x * channels);
      *to = ((left[0] * (256 - weight)) + (left[channels] * weight) + 32768) >> 16;
      to += channels;
    }
  }

  // One row of the grid. `scratch` holds the planes of three rows, and then the columns.
  void ComputeBlocks(const vision::HogLevel& level, const uint8_t* pixels, int64_t row,
                     float* scratch, float* grid) const {
    const FeatureMicrokernels& loops = *isa_.vision->feature;
    const int64_t step = op_.grid_step();
    const size_t row_floats = shape_.channels * pitch_;
    const HogColumns columns = Columns(scratch + (3 * row_floats));
    std::fill_n(columns.sums, (level.width * columns.depth()) + kFeatureSlack, 0.0F);
    const auto planes = [&](int64_t i) { return scratch + ((i + 1) % 3 * row_floats); };
    for (int64_t i = -1; i <= op_.block_size; ++i) {
      const int64_t y = vision::kFeatureBorder.Source((row * step) + i, level.height);
      loops.hog_planes(pixels + (y * level.width * shape_.channels), level.width, shape_.channels,
                       op_.gamma, planes(i), pitch_);
      if (i < 1) continue;
      std::array<float, 4> down{};
      for (size_t cell = 0; cell < columns.cells; ++cell) {
        down[cell] = weights_[(cell * op_.block_size) + i - 1];
      }
      loops.add_votes({planes(i - 2), planes(i - 1), planes(i)}, pitch_, level.width,
                      shape_.channels, down.data(), columns);
    }
    const int64_t column_floats = BlockOffset(level, 0, 1);
    float* block = grid + BlockOffset(level, row, 0);
    HogColumns rest = columns;
    for (int64_t column = 0; column < level.grid_columns; ++column) {
      rest.sums = columns.sums + (column * step * columns.depth());
      loops.hog_block(rest, weights_.data(), op_.block_size, block + (column * column_floats));
    }
  }

  void FinishWindows(const KernelArgs& args, int64_t image, const vision::HogLevel& level,
                     const float* grid) const {
    const int64_t spacing = op_.window_stride / op_.grid_step();
    const int64_t length = op_.length();
    const int64_t strips = op_.blocks_across();
    const int64_t strip = length / strips;
    const int64_t strip_stride = BlockOffset(level, 0, phases_);
    const auto* weights = args.input<float>(1);
    const int64_t first = (image * vision::CountWindows(levels_)) + level.first_window;
    // Down each column, since those windows share their blocks.
    ParallelRanges(args.pool, level.windows(), length, [&](Range windows) {
      for (size_t i = windows.begin; i < windows.end; ++i) {
        const auto row = static_cast<int64_t>(i % level.rows);
        const auto column = static_cast<int64_t>(i / level.rows);
        const float* blocks = grid + BlockOffset(level, row * spacing, column * spacing);
        const int64_t window = first + (row * level.columns) + column;
        if (weights == nullptr) {
          float* out = args.output<float>() + (window * length);
          for (int64_t s = 0; s < strips; ++s)
            out = std::copy_n(blocks + (s * strip_stride), strip, out);
          continue;
        }
        float score = weight_count_ > length ? weights[length] : 0;
        for (int64_t s = 0; s < strips; ++s) {
          score +=
              isa_.vision->feature->dot(blocks + (s * strip_stride), weights + (s * strip), strip);
        }
        args.output<float>()[window] = score;
      }
    });
  }

  const vision::Hog& op_;
  vision::ImageShape shape_;
  std::vector<vision::HogLevel> levels_;
  // From the second level on.
  std::vector<Taps> taps_;
  std::vector<float> weights_;
  int64_t weight_count_;
  // Steps of the grid from one block of a window to the next.
  int64_t phases_;
  size_t pitch_;
  int64_t grid_floats_ = 0;
};

class SelectWindows final : public IsaKernel {
 public:
  SelectWindows(const Microkernels& isa, const vision::HogDetect& op, const Shape& shape)
      : IsaKernel(isa, "group"),
        op_(op),
        images_(shape[vision::kImages]),
        levels_(op.Levels(shape[vision::kHeight], shape[vision::kWidth])) {
    traits_.scratch_bytes = (vision::CountWindows(levels_) * sizeof(int64_t)) +
                            (vision::HogDetect::kMaxHits * sizeof(reference::Detection));
  }

  absl::Status Run(const KernelArgs& args) const override {
    const size_t windows = vision::CountWindows(levels_);
    auto* hits = reinterpret_cast<int64_t*>(args.scratch);
    for (int64_t image = 0; image < images_; ++image) {
      reference::ListDetections(op_, levels_, {args.input<float>(0) + (image * windows), windows},
                                hits, reinterpret_cast<reference::Detection*>(hits + windows),
                                image, ListsOf<int32_t>(args));
    }
    return absl::OkStatus();
  }

 private:
  const vision::HogDetect& op_;
  int64_t images_;
  std::vector<vision::HogLevel> levels_;
};

}  // namespace

MaybeKernel CreateHog(const KernelRequest& request, const Microkernels& isa) {
  const auto* detect = request.node.as<vision::HogDetect>();
  if (detect == nullptr || detect->stage == vision::DetectorStage::kScoring) {
    return std::make_unique<HogWindows>(isa, request);
  }
  if (detect->stage == vision::DetectorStage::kWhole) return nullptr;
  return std::make_unique<SelectWindows>(isa, *detect, request.shape(1));
}

}  // namespace sennit::cpu::feature

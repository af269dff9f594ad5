// Histograms of oriented gradients. docs/vision/feature.md defines them.
#pragma once

#include "graph/ops/vision/feature.h"

namespace sennit::vision {

// An image at one scale, in which at least one window fits.
struct HogLevel {
  int64_t windows() const { return rows * columns; }

  double scale;
  int64_t height;
  int64_t width;
  // Of windows, which are numbered by level, row and column.
  int64_t rows;
  int64_t columns;
  int64_t first_window;
  // Of the blocks, `Hog::grid_step` apart, that the windows share.
  int64_t grid_rows;
  int64_t grid_columns;
};

inline int64_t CountWindows(std::span<const HogLevel> levels) {
  return levels.empty() ? 0 : levels.back().first_window + levels.back().windows();
}

// One row or column of a scaled image: `first` and the one after it, which weighs `weight` / 256.
struct HogTap {
  int32_t first;
  int32_t weight;
};

// As OpenCV's INTER_LINEAR_EXACT. `to` is at most `from`, which is at least 2.
std::vector<HogTap> HogTaps(int64_t from, int64_t to);

struct Hog : ImageOperator {
  static constexpr int64_t kMaxBins = 32;

  explicit Hog(AttributeReader& attributes);

  // Along one side of a block.
  int64_t cells() const { return block_size / cell_size; }
  int64_t block_length() const { return cells() * cells() * bins; }
  // Of a window.
  int64_t blocks_down() const { return ((window_height - block_size) / block_stride) + 1; }
  int64_t blocks_across() const { return ((window_width - block_size) / block_stride) + 1; }
  int64_t length() const { return blocks_down() * blocks_across() * block_length(); }
  int64_t grid_step() const;

  // [cells][block_size]: what a pixel at each offset along one axis gives to each cell.
  std::vector<float> CellWeights() const;
  // Largest first. None if the image is smaller than a window.
  std::vector<HogLevel> Levels(int64_t height, int64_t width) const;

  int64_t window_height;
  int64_t window_width;
  int64_t cell_size;
  int64_t block_size;
  int64_t block_stride;
  int64_t window_stride;
  int64_t bins;
  bool gamma;
  // 1 for a single level.
  float scale_step = 1;

 protected:
  // Of every level's blocks, and `per_window` more for each window.
  double GridFlops(const Dims& image, int64_t per_window) const;

 private:
  absl::Status CheckGeometry() const;
};

struct HogDescriptor final : Hog {
  using Hog::Hog;
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
};

// Scoring gives [N, windows of all levels]. Selection takes that, and the images for their size.
struct HogDetect final : Hog {
  // Only so many of the strongest windows are grouped, since each pair is compared.
  static constexpr int64_t kMaxHits = 8192;

  HogDetect(DetectorStage stage, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  bool IsPerImage(size_t input, size_t /*rank*/) const override {
    return input == 0 || stage == DetectorStage::kSelection;
  }

  size_t image_input() const { return stage == DetectorStage::kSelection ? 1 : 0; }

  DetectorStage stage;
  float threshold;
  int64_t min_neighbours;
  int64_t max_detections;
};

}  // namespace sennit::vision

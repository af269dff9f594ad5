#include "compute/cpu/vision/feature/kernels.h"

namespace sennit::cpu::feature {
namespace {

class FastScores final : public IsaKernel {
 public:
  FastScores(const Microkernels& isa, const vision::FastCorners& op, const Shape& shape)
      : IsaKernel(isa, "fast"), op_(op), shape_(shape) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t height = shape_.height;
    const size_t width = shape_.width;
    ParallelRanges(args.pool, shape_.images * height, width, [&](Range rows) {
      for (size_t row = rows.begin; row < rows.end; ++row) {
        uint8_t* scores = args.output<uint8_t>() + (row * width);
        std::fill_n(scores, width, 0);
        if (row % height < 3 || (row % height) + 3 >= height || width <= 6) continue;
        isa_.vision->feature->fast_scores(args.input<uint8_t>(0) + (row * width) + 3, width,
                                          width - 6, op_.threshold, scores + 3);
      }
    });
    return absl::OkStatus();
  }

 private:
  const vision::FastCorners& op_;
  vision::ImageShape shape_;
};

// Keeps each column's sums over a block of rows, which gains a row and loses one at each step.
class HarrisScores final : public IsaKernel {
 public:
  HarrisScores(const Microkernels& isa, const vision::HarrisCorners& op, const Shape& shape)
      : IsaKernel(isa, "harris"),
        op_(op),
        shape_(shape),
        pitch_(shape_.width + op.block_size + static_cast<int64_t>(kFeatureSlack)) {
    traits_.thread_scratch_bytes = 3 * pitch_ * sizeof(int32_t);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const auto band = [&](Range rows, int thread) {
      auto* sums = args.thread_scratch<int32_t>(thread);
      for (size_t row = rows.begin; row < rows.end; ++row) {
        const auto y = static_cast<int64_t>(row % shape_.height);
        const uint8_t* image = args.input<uint8_t>(0) + ((row - y) * shape_.width);
        const int64_t top = y - (op_.block_size / 2);
        if (row == rows.begin || y == 0) {
          std::fill_n(sums, 3 * pitch_, 0);
          for (int64_t i = 0; i + 1 < op_.block_size; ++i) AddRow(image, top + i, 1, sums);
        } else {
          AddRow(image, top - 1, -1, sums);
        }
        AddRow(image, top + op_.block_size - 1, 1, sums);
        ReflectEnds(sums);
        isa_.vision->feature->harris_scores(sums, pitch_, shape_.width, op_.block_size, op_.k,
                                            op_.scale(),
                                            args.output<float>() + (row * shape_.width));
      }
    };
    ParallelBands(args.pool, shape_.images * shape_.height, 2 * op_.block_size, band);
    return absl::OkStatus();
  }

 private:
  void AddRow(const uint8_t* image, int64_t y, int32_t sign, int32_t* sums) const {
    const int64_t centre = vision::kFeatureBorder.Source(y, shape_.height);
    const auto row = [&](int64_t down) {
      return image + (vision::kFeatureBorder.Source(centre + down, shape_.height) * shape_.width);
    };
    isa_.vision->feature->add_moments({row(-1), row(0), row(1)}, shape_.width, sign,
                                      sums + (op_.block_size / 2), pitch_);
  }

  void ReflectEnds(int32_t* sums) const {
    const int64_t margin = op_.block_size / 2;
    for (int64_t moment = 0; moment < 3; ++moment) {
      int32_t* row = sums + (moment * pitch_) + margin;
      for (int64_t i = 1; i <= margin; ++i) {
        for (const int64_t x : {-i, shape_.width - 1 + i}) {
          row[x] = row[vision::kFeatureBorder.Source(x, shape_.width)];
        }
      }
    }
  }

  const vision::HarrisCorners& op_;
  vision::ImageShape shape_;
  int64_t pitch_;
};

class SelectCorners final : public IsaKernel {
 public:
  SelectCorners(const Microkernels& isa, const Node& node, const Shape& shape)
      : IsaKernel(isa, "peaks"), node_(node), shape_(shape) {
    traits_.scratch_bytes = shape_.image_elements() * (sizeof(uint64_t) + 1);
    traits_.thread_scratch_bytes = shape_.width * sizeof(uint16_t);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const FeatureMicrokernels& loops = *isa_.vision->feature;
    const int64_t size = shape_.image_elements();
    for (int64_t image = 0; image < shape_.images; ++image) {
      if (const auto* fast = node_.as<vision::FastCorners>()) {
        Select(args, image, args.input<uint8_t>(0) + (image * size), loops.byte_peaks,
               fast->suppress);
      } else {
        const float* scores = args.input<float>(0) + (image * size);
        const float least =
            loops.largest(scores, size) * node_.as<vision::HarrisCorners>()->quality;
        Select(args, image, scores, loops.float_peaks, least);
      }
    }
    return absl::OkStatus();
  }

 private:
  void Select(const KernelArgs& args, int64_t image, const auto* scores, auto find_peaks,
              auto setting) const {
    auto* keys = reinterpret_cast<uint64_t*>(args.scratch);
    auto* columns = args.thread_scratch<uint16_t>(0);
    size_t count = 0;
    for (int64_t y = 1; y + 1 < shape_.height; ++y) {
      const auto* row = scores + (y * shape_.width);
      for (const uint16_t x : std::span(columns, find_peaks(row, shape_.width, setting, columns))) {
        keys[count++] = reference::CornerKey(row[x], y, x);
      }
    }
    reference::ListCorners(*node_.as<vision::Corners>(), shape_, {keys, count},
                           reinterpret_cast<uint8_t*>(keys + shape_.image_elements()), image,
                           ListsOf<float>(args));
  }

  const Node& node_;
  vision::ImageShape shape_;
};

}  // namespace

MaybeKernel CreateCorners(const KernelRequest& request, const Microkernels& isa) {
  const Node& node = request.node;
  const vision::DetectorStage stage = node.as<vision::Corners>()->stage;
  if (stage == vision::DetectorStage::kWhole) return nullptr;
  if (stage == vision::DetectorStage::kSelection) {
    return std::make_unique<SelectCorners>(isa, node, request.shape(0));
  }
  if (const auto* fast = node.as<vision::FastCorners>()) {
    return std::make_unique<FastScores>(isa, *fast, request.shape(0));
  }
  return std::make_unique<HarrisScores>(isa, *node.as<vision::HarrisCorners>(), request.shape(0));
}

}  // namespace sennit::cpu::feature

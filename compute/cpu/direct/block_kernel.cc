// Runs a separable block depth first, so that its wide inner tensors never leave the cache.
//
// A thread walks down its rows a strip at a time. For each chunk of channels it expands the input
// rows that the strip adds, into a ring that still holds those it shares with the strip before, and
// filters them while they are in L1. Then it projects the strip.
#include <optional>

#include "compute/cpu/direct/depthwise_rows.h"
#include "compute/cpu/direct/factories.h"
#include "compute/cpu/direct/separable_block.h"
#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/gemm.h"

namespace sennit::cpu {
namespace {

// A 1x1 convolution.
struct PointwiseStage {
  Panels panels;
  PackedOperand weights;
  ops::Activation activation;
};

struct DepthwiseStage {
  ImageWindow window;
  PackedOperand weights;
  ops::Activation activation;
};

const ops::Conv& ConvOfStage(const Operator& stage) {
  return static_cast<const ChannelsLast&>(stage).wrapped<ops::Conv>();
}

absl::StatusOr<std::optional<PointwiseStage>> MakePointwiseStage(const KernelRequest& request,
                                                                 const Microkernels& isa,
                                                                 const Operator* op, size_t input) {
  if (op == nullptr) return std::nullopt;
  const Shape shape = request.shape(input);
  const Panels panels(isa, 1, shape[1], shape[0]);
  SENNIT_ASSIGN_OR_RETURN(
      PackedOperand weights,
      PackedOperand::Create(request, input, panels.MakePacking(Panels::Source::kColumnMajor, 1)));
  return PointwiseStage{panels, std::move(weights), ConvOfStage(*op).activation};
}

absl::StatusOr<DepthwiseStage> MakeDepthwiseStage(const KernelRequest& request,
                                                  const Microkernels& isa, const ops::Conv& op) {
  const Shape kernel = request.shape(SeparableBlock::kDepthwiseWeights);
  Shape input = OnnxInputShape(request);
  input[1] = kernel[0];
  const ImageWindow window(input, op.Geometry(input, kernel));
  SENNIT_ASSIGN_OR_RETURN(
      PackedOperand weights,
      PackedOperand::Create(request, SeparableBlock::kDepthwiseWeights,
                            DepthwisePacking(isa, window.channels, window.taps())));
  return DepthwiseStage{window, std::move(weights), op.activation};
}

class BlockKernel final : public IsaKernel {
 public:
  BlockKernel(const Microkernels& isa, std::optional<PointwiseStage> expand,
              DepthwiseStage depthwise, std::optional<PointwiseStage> project)
      : IsaKernel(isa, "separable block"),
        expand_(std::move(expand)),
        depthwise_(std::move(depthwise)),
        project_(std::move(project)),
        y_(depthwise_.window.y),
        x_(depthwise_.window.x),
        filtered_stride_(project_ ? AlignUp(channels(), isa.lanes) : channels()),
        strip_rows_(ChooseStripRows()),
        ring_rows_(std::min<size_t>(((strip_rows_ - 1) * y_.stride) + y_.reach(), y_.input)) {
    const size_t strip_floats = project_ ? strip_rows_ * filtered_row_length() : 0;
    traits_.thread_scratch_bytes = (ring_floats() + strip_floats) * sizeof(float);
    if (project_ && MayDivideChannels()) traits_.scratch_bytes = filtered_floats() * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const size_t threads = args.pool.threads();
    if (DividesChannels(threads)) {
      RunByChannels(args);
    } else {
      RunByRows(args, threads);
    }
    return absl::OkStatus();
  }

 private:
  // Rows of one image.
  struct Strip {
    size_t image;
    Range rows;
    // The ring holds the rows that the strip above left in it.
    bool continues;
  };

  size_t channels() const { return depthwise_.window.channels; }
  size_t all_rows() const { return depthwise_.window.images * y_.output; }
  size_t filtered_row_length() const { return x_.output * filtered_stride_; }
  size_t filtered_floats() const { return all_rows() * filtered_row_length(); }
  size_t ring_floats() const {
    return expand_ ? AlignUp(ring_rows_ * x_.input * AlignUp(channels(), isa_.lanes), 16) : 0;
  }

  // A chunk of a short strip fits L1. Weights too large for L2 need a long strip to repay reading.
  size_t ChooseStripRows() const {
    constexpr size_t kShortStripPixels = 112;
    constexpr size_t kLongStripPixels = 240;
    constexpr size_t kWeightsInL2 = size_t{128} * 1024;
    const size_t weights =
        (expand_ ? expand_->panels.size() : 0) + (project_ ? project_->panels.size() : 0);
    const size_t pixels = weights > kWeightsInL2 ? kLongStripPixels : kShortStripPixels;
    return std::clamp<size_t>(pixels / x_.output, 1, y_.output);
  }

  // Threads that divide the channels meet in a tensor, which must stay in their caches.
  bool MayDivideChannels() const {
    constexpr size_t kFloatsInCache = size_t{1} << 19;
    return expand_ && filtered_floats() <= kFloatsInCache;
  }

  // Threads that divide the rows both expand those at each cut, and all read all the weights.
  bool DividesChannels(size_t threads) const {
    constexpr size_t kRowsPerSharedRow = 4;
    if (threads == 1 || !MayDivideChannels() || expand_->panels.count() < threads) return false;
    if (depthwise_.window.images >= threads) return false;
    const size_t shared = std::max<int64_t>(y_.reach() - y_.stride, 1);
    return depthwise_.window.images * y_.input < threads * shared * kRowsPerSharedRow;
  }

  // Cuts rows, which count through the whole batch, into strips as even as can be.
  template <typename Body>
  void ForEachStrip(Range rows, Body body) const {
    for (size_t row = rows.begin; row < rows.end;) {
      const size_t top = row % y_.output;
      const size_t count = std::min<size_t>(rows.end - row, y_.output - top);
      const size_t strips = DivideUp(count, strip_rows_);
      for (size_t i = 0; i < strips; ++i) {
        const Range share = Share(count, i, strips);
        body(Strip{row / y_.output, {top + share.begin, top + share.end}, i > 0});
      }
      row += count;
    }
  }

  size_t FirstPixel(const Strip& strip) const {
    return ((strip.image * y_.output) + strip.rows.begin) * x_.output;
  }

  void RunByRows(const KernelArgs& args, size_t threads) const {
    // More tasks than threads only where the rows at the cuts are a small part of each.
    constexpr size_t kTaskRows = 12;
    const size_t each =
        threads == 1 ? 1 : std::clamp<size_t>(all_rows() / threads / kTaskRows, 1, kTasksPerThread);
    const size_t tasks = std::min(threads * each, all_rows());
    args.pool.ParallelFor(tasks, [&](size_t task, int thread) {
      auto* rings = args.thread_scratch<float>(thread);
      ForEachStrip(Share(all_rows(), task, tasks), [&](const Strip& strip) {
        const size_t pixel = FirstPixel(strip);
        float* filtered =
            project_ ? rings + ring_floats() : args.output<float>() + (pixel * channels());
        if (expand_) {
          for (size_t chunk = 0; chunk < expand_->panels.count(); ++chunk) {
            const size_t ring = expand_->panels.ColumnsOf(chunk).begin * ring_rows_ * x_.input;
            ExpandAndFilter(args, strip, chunk, rings + ring, filtered);
          }
        } else {
          FilterInput(args, strip, filtered);
        }
        const size_t pixels = strip.rows.size() * x_.output;
        ActivateFiltered(filtered, pixels);
        if (!project_) return;
        Project(args, {.rows = {pixel, pixel + pixels}, .panels = {0, project_->panels.count()}},
                filtered);
      });
    });
  }

  void RunByChannels(const KernelArgs& args) const {
    float* filtered = project_ ? reinterpret_cast<float*>(args.scratch) : args.output<float>();
    args.pool.ParallelFor(expand_->panels.count(), [&](size_t chunk, int thread) {
      ForEachStrip({0, all_rows()}, [&](const Strip& strip) {
        ExpandAndFilter(args, strip, chunk, args.thread_scratch<float>(thread),
                        filtered + (FirstPixel(strip) * filtered_stride_));
      });
    });
    const size_t pixels = all_rows() * x_.output;
    if (NeedsOwnPass(depthwise_.activation)) {
      ParallelRanges(args.pool, pixels, channels(), [&](Range part) {
        ActivateFiltered(filtered + (part.begin * filtered_stride_), part.size());
      });
    }
    if (!project_) return;
    ForEachGemmTask(args.pool, project_->panels, 1, pixels, [&](const GemmTask& task, int) {
      Project(args, task, filtered + (task.rows.begin * filtered_stride_));
    });
  }

  // The end of the input rows that the output rows before `end` read.
  int64_t InputEnd(size_t end) const {
    return std::min(y_.Position(static_cast<int64_t>(end) - 1, 0) + y_.reach(), y_.input);
  }

  void ExpandAndFilter(const KernelArgs& args, const Strip& strip, size_t chunk, float* ring,
                       float* filtered) const {
    const size_t stride = expand_->panels.RowLength(chunk);
    const auto in_ring = [&](size_t row) { return ring + (row % ring_rows_ * x_.input * stride); };
    int64_t row = std::max<int64_t>(y_.Position(static_cast<int64_t>(strip.rows.begin), 0), 0);
    if (strip.continues) row = std::max(row, InputEnd(strip.rows.begin));
    for (const int64_t end = InputEnd(strip.rows.end); row < end;) {
      const int64_t count =
          std::min(end - row, static_cast<int64_t>(ring_rows_ - (row % ring_rows_)));
      const size_t pixel = ((strip.image * y_.input) + row) * x_.input;
      Expand(args, {pixel, pixel + (count * x_.input)}, chunk, in_ring(row));
      row += count;
    }
    Filter(args, strip.rows, expand_->panels.ColumnsOf(chunk), stride, in_ring, filtered);
  }

  void Expand(const KernelArgs& args, Range pixels, size_t chunk, float* output) const {
    const Panels& panels = expand_->panels;
    const Range columns = panels.ColumnsOf(chunk);
    const size_t stride = panels.RowLength(chunk);
    if (pixels.size() == 0) return;
    isa_.gemm({.rows = pixels.size(),
               .columns = columns.size(),
               .depth = panels.depth(),
               .a = args.input<float>(SeparableBlock::kInput) + (pixels.begin * panels.depth()),
               .a_stride = panels.depth(),
               .b = expand_->weights.Get(args) + panels.Offset(chunk),
               .c = output,
               .c_stride = stride,
               .tail = MakeTail(
                   OffsetOrNull(args.input<float>(SeparableBlock::kExpandBias), columns.begin),
                   nullptr, expand_->activation)});
    if (NeedsOwnPass(expand_->activation)) {
      isa_.activate(expand_->activation, output, pixels.size() * stride, output);
    }
  }

  void FilterInput(const KernelArgs& args, const Strip& strip, float* filtered) const {
    const size_t length = x_.input * channels();
    const float* image =
        args.input<float>(SeparableBlock::kInput) + (strip.image * y_.input * length);
    Filter(
        args, strip.rows, {0, channels()}, channels(),
        [&](size_t row) { return image + (row * length); }, filtered);
  }

  template <typename InputRow>
  void Filter(const KernelArgs& args, Range rows, Range chunk, size_t input_stride,
              InputRow input_row, float* filtered) const {
    const float* bias =
        OffsetOrNull(args.input<float>(SeparableBlock::kDepthwiseBias), chunk.begin);
    ConvolveDepthwise(isa_, y_, rows,
                      {.channels = chunk.size(),
                       .x = x_,
                       .weights = depthwise_.weights.Get(args) + chunk.begin,
                       .output = filtered + chunk.begin,
                       .input_stride = input_stride,
                       .weight_stride = channels(),
                       .output_stride = filtered_stride_,
                       .tail = MakeTail(bias, nullptr, depthwise_.activation)},
                      input_row);
  }

  void ActivateFiltered(float* filtered, size_t pixels) const {
    if (!NeedsOwnPass(depthwise_.activation)) return;
    isa_.activate(depthwise_.activation, filtered, pixels * filtered_stride_, filtered);
  }

  void Project(const KernelArgs& args, const GemmTask& task, const float* filtered) const {
    const size_t offset = task.rows.begin * project_->panels.columns();
    Multiply(project_->panels, task,
             {.a = filtered,
              .a_stride = filtered_stride_,
              .packed_b = project_->weights.Get(args),
              .c = args.output<float>() + offset,
              .c_stride = project_->panels.columns(),
              .bias = args.input<float>(SeparableBlock::kProjectBias),
              .residual = OffsetOrNull(args.input<float>(SeparableBlock::kResidual), offset),
              .activation = project_->activation});
  }

  // Their weights are constants, so tasks may ask for them.
  std::optional<PointwiseStage> expand_;
  DepthwiseStage depthwise_;
  std::optional<PointwiseStage> project_;
  ops::WindowAxis y_;
  ops::WindowAxis x_;
  // From one pixel of the depthwise output to the next.
  size_t filtered_stride_;
  size_t strip_rows_;
  size_t ring_rows_;
};

}  // namespace

MaybeKernel CreateSeparableBlock(const KernelRequest& request, const Microkernels& isa) {
  const auto& block = *request.node.as<SeparableBlock>();
  SENNIT_ASSIGN_OR_RETURN(auto expand, MakePointwiseStage(request, isa, block.expand.get(),
                                                          SeparableBlock::kExpandWeights));
  SENNIT_ASSIGN_OR_RETURN(auto depthwise,
                          MakeDepthwiseStage(request, isa, ConvOfStage(*block.depthwise)));
  SENNIT_ASSIGN_OR_RETURN(auto project, MakePointwiseStage(request, isa, block.project.get(),
                                                           SeparableBlock::kProjectWeights));
  return std::make_unique<BlockKernel>(isa, std::move(expand), std::move(depthwise),
                                       std::move(project));
}

}  // namespace sennit::cpu

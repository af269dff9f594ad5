// Attention and FusedAttention.
//
// A thread packs one head's keys and values, and then takes that head's queries a block at a time
// through both products. The scores of a block never leave its cache.
#include "graph/ops/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/panels.h"
#include "compute/cpu/kernels/strided_loop.h"
#include "compute/cpu/sequence/factories.h"
#include "compute/cpu/sequence/microkernels.h"

namespace sennit::cpu {
namespace {

using ops::Attention;

// A [batch, heads, length, size] or [batch, length, heads * size] tensor.
struct HeadLayout {
  HeadLayout(const Shape& shape, std::optional<int64_t> stated_heads)
      : heads(shape.size() == 3 ? *stated_heads : shape[1]),
        length(shape[shape.size() - 2]),
        size(shape.size() == 3 ? shape[2] / heads : shape[3]),
        head_stride(shape.size() == 3 ? size : length * size),
        row_stride(shape.back()) {}

  // `head` counts through the whole batch.
  size_t Offset(size_t head, size_t row = 0) const {
    return (head / heads * heads * length * size) + (head % heads * head_stride) +
           (row * row_stride);
  }

  size_t heads;
  size_t length;
  size_t size;
  size_t head_stride;
  size_t row_stride;
};

// The rows of a head may lie too far apart for the processor to foresee them.
void Prefetch(const float* matrix, size_t rows, size_t columns, size_t stride) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < columns; i += kAlignment / sizeof(float)) {
      __builtin_prefetch(matrix + (row * stride) + i, 0, 2);
    }
  }
}

// Keys or values. They are read from the output that joins them to their past, if there is one.
class KeyOperand {
 public:
  KeyOperand(const KernelRequest& request, size_t input, size_t past, size_t present)
      : input_(input),
        past_(past),
        present_(present),
        is_joined_(present < request.outputs.size()),
        added_(request.shape(input), request.node.as<Attention>()->key_heads),
        all_(is_joined_ ? HeadLayout(request.output_shape(present), {}) : added_) {}

  const HeadLayout& layout() const { return all_; }
  const float* Head(const KernelArgs& args, size_t head) const {
    return (is_joined_ ? args.output<float>(present_) : args.input<float>(input_)) +
           all_.Offset(head);
  }

  void Join(const KernelArgs& args, size_t batch) const {
    if (!is_joined_) return;
    const size_t past_floats = (all_.length - added_.length) * all_.size;
    ParallelRanges(args.pool, batch * all_.heads, all_.head_stride, [&](Range heads) {
      for (size_t head = heads.begin; head < heads.end; ++head) {
        float* to = args.output<float>(present_) + all_.Offset(head);
        to = std::copy_n(args.input<float>(past_) + (head * past_floats), past_floats, to);
        for (size_t row = 0; row < added_.length; ++row) {
          to = std::copy_n(args.input<float>(input_) + added_.Offset(head, row), all_.size, to);
        }
      }
    });
  }

 private:
  size_t input_;
  size_t past_;
  size_t present_;
  bool is_joined_;
  HeadLayout added_;
  HeadLayout all_;
};

class AttentionKernel final : public IsaKernel {
 public:
  AttentionKernel(const KernelRequest& request, const Microkernels& isa, size_t key_count)
      : IsaKernel(isa, "attention"),
        op_(*request.node.as<Attention>()),
        batch_(request.shape(Attention::kQuery)[0]),
        query_(request.shape(Attention::kQuery), op_.query_heads),
        output_(request.output_shape(), op_.query_heads),
        key_(request, Attention::kKey, Attention::kPastKey, Attention::kPresentKey),
        value_(request, Attention::kValue, Attention::kPastValue, Attention::kPresentValue),
        past_(request.has(Attention::kPastKey) ? request.shape(Attention::kPastKey)[2] : 0),
        scale_(op_.scale.value_or(1 / std::sqrt(static_cast<float>(query_.size))) /
               (op_.softcap > 0 ? op_.softcap : 1)),
        key_panels_(isa, 1, query_.size, key_count),
        value_panels_(isa, 1, key_count, output_.size) {
    traits_.thread_scratch_bytes =
        (key_panels_.size() + value_panels_.size() + (kBlockRows * AlignUp(key_count, isa.lanes))) *
        sizeof(float);
    if (!request.has(Attention::kMask)) return;
    Shape rows = request.shape(Attention::kMask);
    rows.pop_back();
    const Shape all_rows({static_cast<int64_t>(batch_), static_cast<int64_t>(query_.heads),
                          static_cast<int64_t>(query_.length)});
    mask_rows_ = StridedLoop::Broadcasting(all_rows, rows, rows);
    mask_stride_ = rows.empty() || rows.back() == 1 ? 0 : key_count;
    if (request.type(Attention::kMask) != DataType::kBool) return;
    mask_flags_ = ElementCount(request.shape(Attention::kMask));
    traits_.scratch_bytes = mask_flags_ * sizeof(float);
  }

  absl::Status Run(const KernelArgs& args) const override {
    key_.Join(args, batch_);
    value_.Join(args, batch_);
    const float* mask = AdditiveMask(args);
    const size_t key_heads = batch_ * key_.layout().heads;
    const size_t sharers = query_.heads / key_.layout().heads;
    const size_t blocks = DivideUp(query_.length, kBlockRows);
    // Each part of a head packs it again, so heads are cut only as far as balance requires.
    const size_t threads = args.pool.threads();
    const size_t parts = key_heads >= threads * kTasksPerThread
                             ? 1
                             : std::min(threads / std::gcd(threads, key_heads), sharers * blocks);
    args.pool.ParallelFor(key_heads * parts, [&](size_t task, int thread) {
      const size_t key_head = task / parts;
      float* keys = args.thread_scratch<float>(thread);
      float* values = keys + key_panels_.size();
      PackKeys(key_.Head(args, key_head), keys);
      PackValues(value_.Head(args, key_head), values);
      // Parts take blocks in turn, since later ones are dearer under a causal mask.
      for (size_t i = task % parts; i < sharers * blocks; i += parts) {
        const size_t first = i % blocks * kBlockRows;
        Attend(args, {.head = (key_head * sharers) + (i / blocks),
                      .queries = {first, std::min(first + kBlockRows, query_.length)},
                      .keys = keys,
                      .values = values,
                      .mask = mask,
                      .scores = values + value_panels_.size()});
      }
    });
    return absl::OkStatus();
  }

 private:
  // A whole number of most register tiles, and within L1 up to a few hundred keys.
  static constexpr size_t kBlockRows = 24;
  static constexpr float kHidden = -std::numeric_limits<float>::infinity();

  struct Block {
    // Counts query heads through the whole batch.
    size_t head;
    Range queries;
    const float* keys;
    const float* values;
    const float* mask;
    float* scores;
  };

  void Scale(float* data, size_t count, float factor) const {
    isa_.binary(ops::Binary::Function::kMul, {.data = data}, {.data = &factor, .repeats = true}, 1,
                count, data);
  }

  void PackKeys(const float* keys, float* packed) const {
    const size_t stride = key_.layout().row_stride;
    for (size_t panel = 0; panel < key_panels_.count(); ++panel) {
      const Range columns = key_panels_.ColumnsOf(panel);
      const size_t length = key_panels_.RowLength(panel);
      float* to = packed + key_panels_.Offset(panel);
      if (columns.size() < length) std::fill_n(to, query_.size * length, 0.F);
      Prefetch(keys + (columns.begin * stride), columns.size(), query_.size, stride);
      isa_.transpose(keys + (columns.begin * stride), stride, columns.size(), query_.size, to,
                     length);
    }
    if (scale_ != 1) Scale(packed, key_panels_.size(), scale_);
  }

  void PackValues(const float* values, float* packed) const {
    for (size_t panel = 0; panel < value_panels_.count(); ++panel) {
      const Range columns = value_panels_.ColumnsOf(panel);
      const size_t padding = value_panels_.RowLength(panel) - columns.size();
      for (size_t row = 0; row < value_panels_.depth(); ++row) {
        const float* from = values + (row * value_.layout().row_stride) + columns.begin;
        packed = std::fill_n(std::copy_n(from, columns.size(), packed), padding, 0.F);
      }
    }
  }

  // All later keys are hidden from the query.
  size_t VisibleKeys(const KernelArgs& args, size_t head, size_t query) const {
    size_t visible = key_panels_.columns();
    if (op_.causal) visible = std::min(visible, past_ + query + 1);
    if (const auto* counts = args.input<int64_t>(Attention::kKeyCounts)) {
      visible = std::min<size_t>(visible, std::max<int64_t>(counts[head / query_.heads], 0));
    }
    return visible;
  }

  void Attend(const KernelArgs& args, const Block& block) const {
    // Panels of keys that no query of the block can see are skipped.
    const size_t visible =
        std::max<size_t>(VisibleKeys(args, block.head, block.queries.end - 1), 1);
    const size_t panels = DivideUp(visible, key_panels_.ColumnsOf(0).size());
    const size_t stride = AlignUp(key_panels_.ColumnsOf(panels - 1).end, isa_.lanes);
    const size_t rows = block.queries.size();
    MultiplyByPanels(
        key_panels_, panels,
        {.rows = rows,
         .depth = query_.size,
         .a = args.input<float>(Attention::kQuery) + query_.Offset(block.head, block.queries.begin),
         .a_stride = query_.row_stride,
         .b = block.keys,
         .c = block.scores,
         .c_stride = stride});
    const size_t next = std::min(block.queries.end + kBlockRows, query_.length);
    Prefetch(args.input<float>(Attention::kQuery) + query_.Offset(block.head, block.queries.end),
             next - block.queries.end, query_.size, query_.row_stride);
    Prefetch(args.output<float>() + output_.Offset(block.head, block.queries.begin), rows,
             output_.size, output_.row_stride);
    Weigh(args, block, visible, stride);
    MultiplyByPanels(value_panels_, value_panels_.count(),
                     {.rows = rows,
                      .depth = visible,
                      .a = block.scores,
                      .a_stride = stride,
                      .b = block.values,
                      .c = args.output<float>() + output_.Offset(block.head, block.queries.begin),
                      .c_stride = output_.row_stride});
  }

  // Covers the first `count` panels. Unlike `Multiply`, it may stop short of their depth.
  void MultiplyByPanels(const Panels& panels, size_t count, const GemmBlock& whole) const {
    GemmBlock block = whole;
    for (size_t panel = 0; panel < count; ++panel) {
      block.columns = panels.ColumnsOf(panel).size();
      block.b = whole.b + panels.Offset(panel);
      block.c = whole.c + panels.ColumnsOf(panel).begin;
      isa_.gemm(block);
    }
  }

  // Null if there is no mask.
  const float* AdditiveMask(const KernelArgs& args) const {
    if (mask_flags_ == 0) return args.input<float>(Attention::kMask);
    static constexpr std::array kTerms{kHidden, 0.F};
    const auto* shown = args.input<uint8_t>(Attention::kMask);
    auto* terms = reinterpret_cast<float*>(args.scratch);
    ParallelRanges(args.pool, mask_flags_, 1, [&](Range some) {
      for (size_t i = some.begin; i < some.end; ++i) terms[i] = kTerms[shown[i] != 0 ? 1 : 0];
    });
    return terms;
  }

  // Turns the scores of the first `visible` keys into weights.
  void Weigh(const KernelArgs& args, const Block& block, size_t visible, size_t stride) const {
    const size_t rows = block.queries.size();
    for (size_t row = 0; row < rows; ++row) {
      float* scores = block.scores + (row * stride);
      if (op_.softcap > 0) {
        isa_.activate({ops::Activation::Kind::kTanh}, scores, visible, scores);
        Scale(scores, visible, op_.softcap);
      }
      std::fill(scores + VisibleKeys(args, block.head, block.queries.begin + row), scores + visible,
                kHidden);
    }
    const size_t mask_row = mask_rows_.At((block.head * query_.length) + block.queries.begin)[0];
    isa_.sequence->softmax_rows(
        {.input = block.scores,
         .output = block.scores,
         .rows = rows,
         .length = visible,
         .stride = stride,
         .addend = OffsetOrNull(block.mask, mask_row * key_panels_.columns()),
         .addend_stride = mask_stride_,
         .zero_hidden_rows = op_.zero_hidden_rows});
  }

  const Attention& op_;
  size_t batch_;
  HeadLayout query_;
  HeadLayout output_;
  KeyOperand key_;
  KeyOperand value_;
  size_t past_;
  // Includes the division by the soft cap.
  float scale_;
  Panels key_panels_;
  Panels value_panels_;
  // The mask's row for each query of the batch.
  StridedLoop mask_rows_;
  size_t mask_stride_ = 0;
  // The elements of a BOOL mask.
  size_t mask_flags_ = 0;
};

}  // namespace

// Leaves out the output of scores, a past with no present, and empty operands.
MaybeKernel CreateAttention(const KernelRequest& request, const Microkernels& isa) {
  using enum Attention::Input;
  const size_t outputs = request.outputs.size();
  const bool has_present = outputs == Attention::kPresentValue + 1;
  if (!has_present && (outputs > 1 || request.has(kPastKey))) return nullptr;
  for (const size_t input : {kQuery, kKey, kValue}) {
    if (request.type(input) != DataType::kFloat32 || ElementCount(request.shape(input)) == 0) {
      return nullptr;
    }
  }
  const Shape keys =
      has_present ? request.output_shape(Attention::kPresentKey) : request.shape(kKey);
  size_t key_count = keys[keys.size() - 2];
  if (request.has(kMask)) {
    key_count = request.shape(kMask).back();
    const DataType type = request.type(kMask);
    if (key_count == 0 || (type != DataType::kFloat32 && type != DataType::kBool)) return nullptr;
  }
  return std::make_unique<AttentionKernel>(request, isa, key_count);
}

}  // namespace sennit::cpu

#include "compute/cpu/half/product.h"

#include <vector>

#include "compute/cpu/fused_tail.h"
#include "compute/cpu/gemm/conv_rows.h"
#include "compute/cpu/half/lower.h"
#include "compute/cpu/winograd/conv.h"

namespace sennit::cpu {
namespace {

// Makes one row of pairs from two rows of a 16-bit panel.
void PairRows(const HalfArithmetic& half, const uint16_t* first, const uint16_t* second,
              size_t length, uint16_t* pairs) {
  if (!half.interleaves) {
    std::copy_n(second, length, std::copy_n(first, length, pairs));
    return;
  }
  for (size_t i = 0; i < length; ++i) {
    pairs[2 * i] = first[i];
    pairs[(2 * i) + 1] = second[i];
  }
}

// Each panel is packed in float32, narrowed, and paired. An odd channel is paired with zero.
Packing PairedPacking(const Microkernels& isa, const HalfArithmetic& half,
                      const HalfProduct& product) {
  const Panels wide(isa, product.window.taps(), product.window.channels / product.groups,
                    product.output_channels / product.groups);
  const Panels paired(isa, wide.taps(), DivideUp(wide.depth(), 2), wide.columns());
  Packing packing = wide.MakePacking(product.source, product.groups, product.scale);
  absl::StrAppendFormat(&packing.format, " as %s", ToString(half.type));
  packing.floats = product.groups * paired.size();
  packing.pack = [=, &half](const float* weights, size_t part, float* packed) {
    const size_t group = part / wide.count();
    const size_t panel = part % wide.count();
    const size_t length = wide.RowLength(panel);
    const size_t tap_size = wide.depth() * length;
    std::vector<float> floats(wide.taps() * tap_size);
    wide.Pack(product.source, weights + (group * wide.taps() * wide.depth() * wide.columns()),
              panel, product.scale, floats.data());

    std::vector<uint16_t> rows(2 * paired.depth() * length);
    auto* to = reinterpret_cast<uint16_t*>(packed + (group * paired.size()) + paired.Offset(panel));
    for (size_t tap = 0; tap < wide.taps(); ++tap) {
      half.narrow(floats.data() + (tap * tap_size), 1, tap_size, rows.data());
      for (size_t i = 0; i < rows.size(); i += 2 * length, to += 2 * length) {
        PairRows(half, &rows[i], &rows[i + length], length, to);
      }
    }
  };
  return packing;
}

ConvRows RowsOfPairs(const HalfProduct& product) {
  ImageWindow window = product.window;
  window.channels = DivideUp(window.channels / product.groups, 2) * product.groups;
  return {window, product.groups};
}

class HalfKernel final : public IsaKernel {
 public:
  HalfKernel(const KernelRequest& request, const Microkernels& isa, const HalfArithmetic& half,
             const HalfProduct& product, ConvRows rows, PackedOperand weights)
      : IsaKernel(isa, absl::StrFormat("%s in %s", rows.method(), ToString(half.type))),
        half_(half),
        product_(product),
        rows_(std::move(rows)),
        panels_(isa, rows_.taps(), rows_.depth(), product.output_channels / product.groups),
        weights_(std::move(weights)),
        narrow_input_(request.type(0) == half.type),
        narrow_residual_(request.has(product.residual) &&
                         request.type(product.residual) == half.type),
        narrow_output_(request.outputs[0].type == half.type),
        taps_bytes_(AlignUp(rows_.thread_scratch_bytes(MaxTaskRows(panels_)))) {
    traits_.scratch_bytes = AlignUp(rows_.scratch_bytes());
    if (!narrow_input_) {
      traits_.scratch_bytes += InputRuns() * AlignUp(RunLength(), 2) * sizeof(uint16_t);
    }
    traits_.thread_scratch_bytes = taps_bytes_;
    if (narrow_output_) {
      traits_.thread_scratch_bytes +=
          ((MaxTaskRows(panels_) * isa.gemm_columns) + panels_.columns()) * sizeof(float);
    }
    if (narrow_residual_ == narrow_output_ && request.has(product.residual)) {
      traits_.in_place_inputs = {product.residual};
    }
  }

  absl::Status Run(const KernelArgs& args) const override {
    const float* input = rows_.Prepare(
        args.pool, narrow_input_ ? args.input<float>(0) : NarrowInput(args), args.scratch);
    const float* weights = weights_.Get(args);
    ForEachGemmTask(args.pool, panels_, product_.groups, product_.window.output_pixels(),
                    [&](const GemmTask& task, int thread) {
                      GemmOperands operands{.packed_b = weights + (task.product * panels_.size())};
                      auto* scratch = args.thread_scratch<std::byte>(thread);
                      rows_.Locate(input, task, scratch, operands);
                      RunTask(args, task, reinterpret_cast<float*>(scratch + taps_bytes_),
                              operands);
                    });
    return absl::OkStatus();
  }

 private:
  // The input is a series of runs: the channels of one group in one pixel.
  size_t RunLength() const { return product_.window.channels / product_.groups; }
  size_t InputRuns() const {
    const ImageWindow& window = product_.window;
    return window.images * window.y.input * window.x.input * product_.groups;
  }

  const float* NarrowInput(const KernelArgs& args) const {
    std::byte* pairs = args.scratch + AlignUp(rows_.scratch_bytes());
    const size_t length = RunLength();
    ParallelRanges(args.pool, InputRuns(), length, [&](Range runs) {
      half_.narrow(args.input<float>(0) + (runs.begin * length), runs.size(), length,
                   reinterpret_cast<uint16_t*>(pairs) + (runs.begin * AlignUp(length, 2)));
    });
    return reinterpret_cast<const float*>(pairs);
  }

  // With a narrow output, C only carries sums from slab to slab. It needs room for one panel at a
  // time, so the panels' parts of `sums` overlap.
  void RunTask(const KernelArgs& args, const GemmTask& task, float* sums,
               GemmOperands& operands) const {
    const size_t stride = product_.output_channels;
    const size_t channel = task.product * panels_.columns();
    const size_t offset = (task.rows.begin * stride) + channel;
    operands.c = narrow_output_ ? sums : args.output<float>() + offset;
    operands.c_stride = narrow_output_ ? isa_.gemm_columns : stride;
    operands.bias = OffsetOrNull(args.input<float>(product_.bias), channel);
    operands.activation = product_.activation;
    if (!narrow_residual_) {
      operands.residual = OffsetOrNull(args.input<float>(product_.residual), offset);
    }
    Multiply(panels_, task, operands, [&](const GemmBlock& slab, size_t column, bool is_last) {
      HalfBlock block{slab};
      block.narrow_stride = stride;
      if (is_last && narrow_residual_) {
        block.narrow_addend = args.input<uint16_t>(product_.residual) + offset + column;
      }
      if (is_last && narrow_output_) block.narrow_c = args.output<uint16_t>() + offset + column;
      half_.gemm(block);
    });
  }

  const HalfArithmetic& half_;
  HalfProduct product_;
  ConvRows rows_;
  Panels panels_;
  PackedOperand weights_;
  bool narrow_input_;
  bool narrow_residual_;
  bool narrow_output_;
  size_t taps_bytes_;
};

}  // namespace

MaybeKernel CreateHalfProduct(const KernelRequest& request, const Microkernels& isa,
                              const HalfProduct& product) {
  const HalfArithmetic* half = FindArithmetic(isa, request.options.precision);
  if (half == nullptr || !request.weight(1)) return nullptr;
  SENNIT_ASSIGN_OR_RETURN(PackedOperand weights,
                          PackedOperand::Create(request, 1, PairedPacking(isa, *half, product)));
  return std::make_unique<HalfKernel>(request, isa, *half, product, RowsOfPairs(product),
                                      std::move(weights));
}

MaybeKernel CreateHalfConv(const KernelRequest& request, const Microkernels& isa) {
  constexpr double kSpeedOverFloat32 = 2;
  const ConvProblem conv(request);
  if (MayUseWinograd(request.graph, request.node, request.options)) {
    MaybeKernel winograd =
        CreateWinogradConv(request, isa, conv.output_channels, kSpeedOverFloat32);
    if (!winograd.ok() || *winograd != nullptr) return winograd;
  }
  return CreateHalfProduct(request, isa,
                           {.window = conv.window,
                            .groups = conv.groups,
                            .output_channels = conv.output_channels,
                            .activation = conv.op.activation,
                            .bias = ops::Conv::kBias,
                            .residual = ops::Conv::kResidual});
}

}  // namespace sennit::cpu

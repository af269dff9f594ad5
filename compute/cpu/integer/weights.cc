#include "compute/cpu/integer/weights.h"

#include <algorithm>

#include "compute/cpu/integer/byte_operand.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {

using ProductInput = ops::QuantisedProduct::Input;

// One packed matrix. Each list has a number per padded column.
struct IntegerWeights::Parts {
  static constexpr size_t kLists = 4;

  // Whether any zero point is not 0. It has `kAlignment` bytes to itself.
  bool* has_zero_points;
  int32_t* sums;
  int32_t* zero_points;
  float* scales;
  float* bias;
  void* weights;
};

IntegerWeights::IntegerWeights(const KernelRequest& request, const IntegerMicrokernels& isa,
                               Use use, const WeightShape& shape)
    : isa_(&isa),
      use_(use),
      shape_(shape),
      flip_(request.type(ProductInput::kWeights) == DataType::kUint8 ? kSignBit : 0) {
  const auto list = [&](size_t input) -> List {
    if (!request.has(input)) return {};
    return {static_cast<size_t>(ElementCount(request.shape(input))), request.type(input)};
  };
  zero_points_ = list(ProductInput::kWeightZeroPoint);
  scales_ = list(ProductInput::kWeightScale);
  bias_ = list(ProductInput::kBias);
}

absl::StatusOr<IntegerWeights> IntegerWeights::Create(const KernelRequest& request,
                                                      const IntegerMicrokernels& isa, Use use,
                                                      const WeightShape& shape) {
  using enum ops::QuantisedProduct::Input;
  IntegerWeights result(request, isa, use, shape);
  for (const size_t input : {kWeights, kWeightZeroPoint, kWeightScale, kBias}) {
    if (request.has(input) && !request.weight(input)) return result;
  }
  const Tensor weights = request.weight(kWeights);
  const Tensor zero_points = request.weight(kWeightZeroPoint);
  const Tensor scales = request.weight(kWeightScale);
  const Tensor bias = request.weight(kBias);
  const auto pack = [&](std::span<std::byte> packed) {
    const Sources sources{weights.elements<uint8_t>().data(),
                          zero_points.elements<uint8_t>().data(), scales.elements<float>().data(),
                          bias.bytes().data()};
    for (size_t m = 0; m < shape.matrices; ++m) result.Pack(sources, m, packed.data());
  };
  const std::string format = absl::StrFormat("integer %d %d %d %d %d %d", static_cast<int>(use),
                                             static_cast<int>(shape.order), shape.matrices,
                                             isa.panel_columns, isa.depth_group, isa.depth_step);
  SENNIT_ASSIGN_OR_RETURN(result.cached_,
                          request.weights.Get({weights, zero_points, scales, bias}, format,
                                              result.scratch_bytes(), pack));
  return result;
}

size_t IntegerWeights::padded_rows() const {
  return AlignUp(std::max<size_t>(shape_.rows(), 1), isa_->depth_step);
}

size_t IntegerWeights::MatrixBytes() const {
  const size_t list_bytes = AlignUp(shape_.columns, kChannelPadding) * sizeof(int32_t);
  const size_t weight_bytes = use_ == Use::kGemm
                                  ? padded_rows() * AlignUp(shape_.columns, isa_->lanes)
                                  : shape_.taps * list_bytes;
  return kAlignment + (Parts::kLists * list_bytes) + AlignUp(weight_bytes);
}

IntegerWeights::Parts IntegerWeights::PartsOf(std::byte* packed, size_t matrix) const {
  std::byte* start = packed + (matrix * MatrixBytes());
  const size_t list_bytes = AlignUp(shape_.columns, kChannelPadding) * sizeof(int32_t);
  const auto list = [&](size_t index) { return start + kAlignment + (index * list_bytes); };
  return {reinterpret_cast<bool*>(start),      reinterpret_cast<int32_t*>(list(0)),
          reinterpret_cast<int32_t*>(list(1)), reinterpret_cast<float*>(list(2)),
          reinterpret_cast<float*>(list(3)),   list(Parts::kLists)};
}

const std::byte* IntegerWeights::Get(const KernelArgs& args) const {
  using enum ops::QuantisedProduct::Input;
  if (cached_) return cached_->bytes().data();
  const Sources sources{args.input<uint8_t>(kWeights), args.input<uint8_t>(kWeightZeroPoint),
                        args.input<float>(kWeightScale), args.input<void>(kBias)};
  const size_t size = MatrixBytes();
  ParallelRanges(args.pool, shape_.matrices, size, [&](Range matrices) {
    std::fill_n(args.scratch + (matrices.begin * size), matrices.size() * size, std::byte{0});
    for (size_t m = matrices.begin; m < matrices.end; ++m) Pack(sources, m, args.scratch);
  });
  return args.scratch;
}

const void* IntegerWeights::Select(const std::byte* packed, size_t matrix,
                                   IntegerEnding& ending) const {
  const Parts parts = PartsOf(const_cast<std::byte*>(packed), matrix);
  ending.weight_sums = parts.sums;
  ending.weight_scales = parts.scales;
  ending.bias = parts.bias;
  ending.weight_zero_points = *parts.has_zero_points ? parts.zero_points : nullptr;
  return parts.weights;
}

void IntegerWeights::Pack(const Sources& sources, size_t matrix, std::byte* packed) const {
  const Parts parts = PartsOf(packed, matrix);
  const uint8_t* weights = sources.weights + (matrix * shape_.rows() * shape_.columns);
  const size_t column_stride = shape_.order == WeightShape::Order::kRowMajor ? 1 : shape_.rows();
  for (size_t column = 0; column < shape_.columns; ++column) {
    const size_t channel = (matrix * shape_.columns) + column;
    if (scales_.count > 0) parts.scales[column] = sources.scales[channel % scales_.count];
    if (bias_.type == DataType::kInt32) {
      const int32_t bias = static_cast<const int32_t*>(sources.bias)[channel % bias_.count];
      parts.bias[column] = static_cast<float>(bias);
    } else if (bias_.count > 0) {
      parts.bias[column] = static_cast<const float*>(sources.bias)[channel % bias_.count];
    }
    const uint8_t stated =
        zero_points_.count > 0 ? sources.zero_points[channel % zero_points_.count] : 0;
    const int32_t zero_point = ByteValue(stated ^ flip_, true);
    const uint8_t* source = weights + (column * column_stride);
    if (use_ == Use::kDepthwise) {
      parts.sums[column] =
          PackDepthwiseColumn(source, zero_point, static_cast<int32_t*>(parts.weights) + column);
      continue;
    }
    parts.sums[column] = PackGemmColumn(source, column, static_cast<int8_t*>(parts.weights));
    parts.zero_points[column] = zero_point;
    if (zero_point != 0) *parts.has_zero_points = true;
  }
}

int32_t IntegerWeights::PackGemmColumn(const uint8_t* source, size_t column, int8_t* panels) const {
  const size_t first = column - (column % isa_->panel_columns);
  const size_t width = std::min(isa_->panel_columns, AlignUp(shape_.columns - first, isa_->lanes));
  const size_t group = isa_->depth_group;
  int8_t* to = panels + (first * padded_rows()) + ((column - first) * group);
  const WeightShape shape = shape_;
  const uint8_t flip = flip_;
  const size_t stride = shape.order == WeightShape::Order::kRowMajor ? shape.columns : shape.taps;
  // Unsigned, so that a very deep sum wraps as the microkernels' do.
  uint32_t sum = 0;
  size_t row = 0;
  for (size_t tap = 0; tap < shape.taps; ++tap) {
    for (size_t d = 0; d < shape.depth; ++d, ++row) {
      const auto weight = static_cast<int8_t>(source[tap + (d * stride)] ^ flip);
      to[((row & -group) * width) + (row & (group - 1))] = weight;
      sum += weight;
    }
  }
  return static_cast<int32_t>(sum);
}

int32_t IntegerWeights::PackDepthwiseColumn(const uint8_t* source, int32_t zero_point,
                                            int32_t* taps) const {
  const size_t stride = AlignUp(shape_.columns, kChannelPadding);
  int32_t sum = 0;
  for (size_t tap = 0; tap < shape_.taps; ++tap) {
    taps[tap * stride] = ByteValue(source[tap] ^ flip_, true) - zero_point;
    sum += taps[tap * stride];
  }
  return sum;
}

}  // namespace sennit::cpu

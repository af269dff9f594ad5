#include "compute/opencl/tensor_core/packing.h"

#include <bit>
#include <cmath>

namespace sennit::opencl::tensor_core {
namespace {

uint16_t ToOperand(uint16_t half) { return half; }

// Rounds to TF32 as the kernel rounds its input.
uint32_t ToOperand(uint32_t bits) {
  constexpr uint32_t kQuietNan = 0x7fc00000;
  return std::isnan(std::bit_cast<float>(bits)) ? kQuietNan : (bits + 0x1000) & ~0x1fffU;
}

// An element's place among the packed ones is the sum of a term for its column and one for its
// depth.
template <typename Bits>
struct FragmentOrder {
  static constexpr int64_t kChunk = kChunkBytes / sizeof(Bits);
  static constexpr int64_t kWord = kChunk / 4;

  // `column` is within its strip.
  static int64_t ColumnTerm(int64_t column) {
    const int64_t run = column / (4 * kChunk);
    const int64_t block = ((run * kChunk) + (column % kChunk)) / 2;
    const int64_t block_column = (2 * (column / kChunk % 4)) + (column % 2);
    return (((block / 2 * 32) + (4 * block_column)) * kChunk) + (block % 2 * 2 * kWord);
  }

  static int64_t DepthTerm(int64_t depth) {
    const int64_t chunk = depth / kChunk;
    const int64_t word = depth % kChunk / kWord;
    return (((chunk / 2 * 64) + word) * kChunk) + (chunk % 2 * kWord) + (depth % kWord);
  }
};

template <typename Bits>
void PackFragments(const ChunkedProduct& product, const Bits* weights, Bits* packed) {
  using Order = FragmentOrder<Bits>;
  struct Move {
    int64_t from;
    int64_t to;
  };
  std::vector<Move> moves;
  for (int64_t tap = 0; tap < product.taps(); ++tap) {
    const int64_t first = (tap / product.x.kernel * product.line_chunks() * Order::kChunk) +
                          (tap % product.x.kernel * product.channels);
    for (int64_t channel = 0; channel < product.channels; ++channel) {
      moves.push_back({product.WeightIndex(0, tap, channel, 0), Order::DepthTerm(first + channel)});
    }
  }
  for (int64_t group = 0; group < product.groups; ++group) {
    for (int64_t column = 0; column < product.columns; ++column) {
      const int64_t strip = (group * product.strips()) + (column / kStripColumns);
      const Bits* from = weights + product.WeightIndex(group, 0, 0, column);
      Bits* to = packed + (strip * product.strip_chunks() * Order::kChunk) +
                 Order::ColumnTerm(column % kStripColumns);
      for (const Move& move : moves) to[move.to] = ToOperand(from[move.from]);
    }
  }
}

}  // namespace

SharedBuffer PackForTensorCores(KernelBuilder& builder, const ChunkedProduct& product,
                                const Tensor& weights) {
  const auto pack = [&](std::span<std::byte> packed) {
    if (product.type == DataType::kFloat16) {
      PackFragments(product, weights.elements<uint16_t>().data(),
                    reinterpret_cast<uint16_t*>(packed.data()));
    } else {
      PackFragments(product, weights.elements<uint32_t>().data(),
                    reinterpret_cast<uint32_t*>(packed.data()));
    }
  };
  const std::string format = absl::StrFormat("tensor core %dx%dx%dx%dx%d by %d", product.groups,
                                             product.columns, product.y.kernel, product.x.kernel,
                                             product.channels, product.weight_channel_stride);
  const int64_t chunks = product.groups * product.strips() * product.strip_chunks();
  return builder.Pack({weights}, format, chunks * kChunkBytes, pack);
}

}  // namespace sennit::opencl::tensor_core

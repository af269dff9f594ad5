#include "compute/cpu/packed_operand.h"

#include "compute/cpu/work.h"

namespace sennit::cpu {

absl::StatusOr<PackedOperand> PackedOperand::Create(const KernelRequest& request, size_t input,
                                                    Packing packing) {
  PackedOperand operand(input, std::move(packing));
  const Packing& how = operand.packing_;
  const Tensor weight = request.weight(input);
  if (!weight || how.floats == 0) return operand;
  const auto pack = [&](std::span<std::byte> packed) {
    for (size_t part = 0; part < how.parts; ++part) {
      how.pack(weight.elements<float>().data(), part, reinterpret_cast<float*>(packed.data()));
    }
  };
  SENNIT_ASSIGN_OR_RETURN(
      operand.cached_, request.weights.Get({weight}, how.format, how.floats * sizeof(float), pack));
  return operand;
}

const float* PackedOperand::Get(const KernelArgs& args) const {
  if (cached_) return reinterpret_cast<const float*>(cached_->bytes().data());
  auto* packed = reinterpret_cast<float*>(args.scratch);
  if (packing_.floats == 0) return packed;
  ParallelRanges(args.pool, packing_.parts, packing_.floats / packing_.parts, [&](Range parts) {
    for (size_t part = parts.begin; part < parts.end; ++part) {
      packing_.pack(args.input<float>(input_), part, packed);
    }
  });
  return packed;
}

}  // namespace sennit::cpu

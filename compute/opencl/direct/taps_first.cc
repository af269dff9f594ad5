#include "compute/opencl/direct/kernels.h"

namespace sennit::opencl::direct {

Argument TapsFirst(KernelBuilder& builder, const KernelRequest& request, size_t input,
                   int64_t taps) {
  const int64_t count = request.has(input) ? ElementCount(request.shape(input)) : 0;
  if (count == 0) return SharedBuffer();
  const int64_t channels = count / taps;
  if (const Tensor constant = request.weight(input)) {
    const auto pack = [&](std::span<std::byte> packed) {
      const std::vector<float> from = ToVector<float>(constant);
      auto* to = reinterpret_cast<float*>(packed.data());
      for (int64_t i = 0; i < count; ++i) to[i] = from[(i % channels * taps) + (i / channels)];
    };
    return builder.Pack({constant}, absl::StrFormat("%d taps first", taps), count * sizeof(float),
                        pack);
  }
  const Scratch packed = builder.AddScratch(count * sizeof(float));
  builder.LaunchEach(ProgramSpec({"direct/taps_first.cl"}).Define("X", request.type(input)),
                     "taps_first", count, {Input{input}, packed, channels, taps});
  return packed;
}

}  // namespace sennit::opencl::direct

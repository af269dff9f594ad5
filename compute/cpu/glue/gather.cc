// Gather.
#include <algorithm>

#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/work.h"
#include "graph/ops/axes.h"
#include "graph/ops/movement.h"

namespace sennit::cpu {
namespace {

template <typename Index>
class GatherKernel final : public IsaKernel {
 public:
  GatherKernel(const KernelRequest& request, const Microkernels& isa)
      : IsaKernel(isa, "gather"),
        input_(request.shape(0),
               ops::AxisIndex(request.node.as<ops::Gather>()->axis, request.shape(0).size())),
        count_(ElementCount(request.shape(1))),
        bytes_(input_.inner * ElementSize(request.type(0))) {
    traits_.scratch_bytes = count_ * sizeof(int64_t);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const auto extent = static_cast<int64_t>(input_.extent);
    auto* indices = reinterpret_cast<int64_t*>(args.scratch);
    for (size_t i = 0; i < count_; ++i) {
      const int64_t index = args.input<Index>(1)[i];
      if (index < -extent || index >= extent) return ops::CheckIndex(index, extent).status();
      indices[i] = index < 0 ? index + extent : index;
    }
    ParallelRanges(args.pool, input_.outer * count_, input_.inner,
                   [&](Range runs) { CopyRuns(args, indices, runs); });
    return absl::OkStatus();
  }

 private:
  void CopyRuns(const KernelArgs& args, const int64_t* indices, Range runs) const {
    const size_t block_bytes = input_.extent * bytes_;
    const std::byte* from = args.input<std::byte>(0) + (runs.begin / count_ * block_bytes);
    std::byte* to = args.output<std::byte>() + (runs.begin * bytes_);
    if (count_ == 1) {
      return isa_.glue->copy({from + (indices[0] * bytes_), static_cast<ptrdiff_t>(block_bytes), to,
                              bytes_, runs.size(), bytes_});
    }
    for (size_t first = runs.begin % count_; runs.size() > 0; first = 0, from += block_bytes) {
      const size_t count = std::min(count_ - first, runs.size());
      isa_.glue->gather(from, indices + first, count, bytes_, to);
      runs.begin += count;
      to += count * bytes_;
    }
  }

  AroundAxis input_;
  size_t count_;
  size_t bytes_;
};

}  // namespace

MaybeKernel CreateGather(const KernelRequest& request, const Microkernels& isa) {
  if (request.type(1) == DataType::kInt32) {
    return std::make_unique<GatherKernel<int32_t>>(request, isa);
  }
  return std::make_unique<GatherKernel<int64_t>>(request, isa);
}

}  // namespace sennit::cpu

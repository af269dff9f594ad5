// ConstantOfShape.
#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/work.h"
#include "graph/ops/generator.h"

namespace sennit::cpu {
namespace {

class FillKernel final : public IsaKernel {
 public:
  FillKernel(const KernelRequest& request, const Microkernels& isa)
      : IsaKernel(isa, "fill"),
        value_(request.node.as<ops::ConstantOfShape>()->value),
        count_(ElementCount(request.output_shape())) {}

  absl::Status Run(const KernelArgs& args) const override {
    const size_t size = value_.bytes().size();
    ParallelRanges(args.pool, count_, 1, [&](Range elements) {
      isa_.glue->copy({.from = value_.bytes().data(),
                       .to = args.output<std::byte>() + (elements.begin * size),
                       .to_stride = size,
                       .count = elements.size(),
                       .bytes = size});
    });
    return absl::OkStatus();
  }

 private:
  Tensor value_;
  size_t count_;
};

}  // namespace

MaybeKernel CreateFill(const KernelRequest& request, const Microkernels& isa) {
  return std::make_unique<FillKernel>(request, isa);
}

}  // namespace sennit::cpu

// The backend's fast kernels.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "compute/backend.h"
#include "compute/cpu/microkernels.h"

namespace sennit::cpu {

// A null kernel means that the factory does not cover this case, and the next one is asked.
using MaybeKernel = absl::StatusOr<std::unique_ptr<Kernel>>;
using KernelFactory = MaybeKernel(const KernelRequest& request, const Microkernels& isa);

// For channels-last nodes. The last convolution and the pool cover every case.
KernelFactory CreateGemmConv;
KernelFactory CreatePool;

KernelFactory CreateMatMul;
KernelFactory CreateGemm;
KernelFactory CreateSoftmax;

// A kernel that runs on one instruction set's microkernels, and is named after it.
class IsaKernel : public Kernel {
 protected:
  IsaKernel(const Microkernels& isa, std::string_view method) : isa_(isa) {
    traits_.name = absl::StrFormat("%s %s", isa.name, method);
  }

  const Microkernels& isa_;
};

}  // namespace sennit::cpu

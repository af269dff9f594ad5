#include "tests/compute/cpu/harness.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "compute/cpu/cpu_backend.h"
#include "compute/executor/executable.h"

namespace sennit::cpu {
namespace {

constexpr int kMostThreads = 3;

// Bytes that end where an unmapped page begins, and hold NaNs, as does the slack before them.
class FencedBytes {
 public:
  explicit FencedBytes(size_t size) : size_(size) {
    const size_t page = sysconf(_SC_PAGESIZE);
    usable_ = AlignUp(size, page);
    mapped_ = usable_ + page;
    base_ = static_cast<std::byte*>(
        mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(base_ + usable_, page, PROT_NONE);
    std::memset(base_, 0xff, usable_);
  }
  FencedBytes(const FencedBytes&) = delete;
  FencedBytes& operator=(const FencedBytes&) = delete;
  ~FencedBytes() { munmap(base_, mapped_); }

  std::byte* data() const { return base_ + usable_ - size_; }

 private:
  size_t size_;
  size_t usable_;
  size_t mapped_;
  std::byte* base_;
};

size_t BytesOf(const TensorInfo* info) {
  return info != nullptr ? ElementCount(*info->shape()) * ElementSize(info->type) : 0;
}

// Runs a kernel on fenced copies of its operands, in place whenever the kernel allows it.
class FencedKernel final : public Kernel {
 public:
  FencedKernel(std::unique_ptr<Kernel> kernel, const KernelRequest& request)
      : kernel_(std::move(kernel)) {
    traits_.name = kernel_->traits().name;
    for (const TensorInfo* input : request.inputs) input_bytes_.push_back(BytesOf(input));
    for (const TensorInfo& output : request.outputs) output_bytes_.push_back(BytesOf(&output));
  }

  absl::Status Run(const KernelArgs& args) const override {
    const KernelTraits& traits = kernel_->traits();
    std::deque<FencedBytes> memory;
    std::vector<const void*> inputs;
    for (size_t i = 0; i < input_bytes_.size(); ++i) {
      std::byte* copy = memory.emplace_back(input_bytes_[i]).data();
      std::copy_n(args.input<std::byte>(i), input_bytes_[i], copy);
      inputs.push_back(args.inputs[i] != nullptr ? copy : nullptr);
    }
    std::vector<void*> outputs;
    outputs.reserve(output_bytes_.size());
    for (const size_t size : output_bytes_) outputs.push_back(memory.emplace_back(size).data());
    for (const size_t i : traits.in_place_inputs) {
      if (args.pool.threads() > 1 && args.input<void>(i) != nullptr) outputs[0] = memory[i].data();
    }
    const size_t stride = AlignUp(traits.thread_scratch_bytes);
    const FencedBytes scratch(AlignUp(traits.scratch_bytes));
    const FencedBytes thread_scratch(stride * args.pool.threads());
    SENNIT_RETURN_IF_ERROR(
        kernel_->Run({inputs, outputs, scratch.data(), thread_scratch.data(), stride, args.pool}));
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::copy_n(static_cast<std::byte*>(outputs[i]), output_bytes_[i], args.output<std::byte>(i));
    }
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<Kernel> kernel_;
  std::vector<size_t> input_bytes_;
  std::vector<size_t> output_bytes_;
};

class FencedBackend final : public HostBackend {
 public:
  explicit FencedBackend(const Microkernels& isa) : cpu_(isa) {}

  std::string_view name() const override { return cpu_.name(); }
  absl::Status Supports(const Graph& graph, const Node& node) const override {
    return cpu_.Supports(graph, node);
  }
  absl::Status Lower(Graph& graph, const ExecutionOptions& options) const override {
    return cpu_.Lower(graph, options);
  }
  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(
      const KernelRequest& request) const override {
    SENNIT_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, cpu_.CreateKernel(request));
    return std::make_unique<FencedKernel>(std::move(kernel), request);
  }

 private:
  CpuBackend cpu_;
};

}  // namespace

void Trial::ExpectMatches(const std::vector<ValueId>& outputs, std::string_view kernel,
                          float floor) {
  static ThreadPool pool(kMostThreads);
  const absl::StatusOr<std::vector<Tensor>> expected = Finish(outputs);
  ASSERT_TRUE(expected.ok()) << expected.status();

  for (const Microkernels* isa : isas) {
    const auto executable =
        Executable::Create(graph, std::make_shared<FencedBackend>(*isa), options);
    ASSERT_TRUE(executable.ok()) << executable.status();
    for (const int threads : {1, kMostThreads}) {
      SCOPED_TRACE(absl::StrFormat("%s, %d threads", isa->name, threads));
      std::string kernels;
      const auto observer = [&](const StepReport& step) {
        absl::StrAppendFormat(&kernels, "%s; ", step.kernel);
      };
      const ThreadPool::Grant grant(pool, threads);
      const auto actual = (*executable)->Run(inputs(), {.pool = &pool, .observer = observer});
      ASSERT_TRUE(actual.ok()) << actual.status();
      EXPECT_THAT(kernels, testing::HasSubstr(std::string(kernel)));
      EXPECT_THAT(kernels, testing::Not(testing::HasSubstr("reference")));
      ExpectClose(*actual, *expected, floor);
    }
  }
}

}  // namespace sennit::cpu

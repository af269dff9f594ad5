#include "tests/compute/cpu/harness.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>

#include "compute/cpu/cpu_backend.h"
#include "compute/executor/executable.h"
#include "compute/reference/reference_backend.h"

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

class FencedBackend final : public Backend {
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

void ExpectStepsClose(const Tensor& actual, const Tensor& expected, int steps) {
  ASSERT_EQ(actual.shape(), expected.shape());
  const Ints got = ToVector<int64_t>(actual);
  const Ints want = ToVector<int64_t>(expected);
  size_t unequal = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == want[i]) continue;
    ASSERT_LE(std::abs(got[i] - want[i]), steps) << "element " << i << " is " << got[i];
    ++unequal;
  }
  EXPECT_LE(unequal, 1 + (got.size() / 100)) << "only values near a tie may differ";
}

void ExpectElementsClose(const Tensor& actual, const Tensor& expected, float floor) {
  ASSERT_EQ(actual.shape(), expected.shape());
  if (expected.type() != DataType::kFloat32) {
    EXPECT_TRUE(actual == expected);
    return;
  }
  const float* got = actual.elements<float>().data();
  const float* want = expected.elements<float>().data();
  for (int64_t i = 0, count = expected.element_count(); i < count; ++i) {
    const bool close = std::isfinite(want[i])
                           ? std::abs(got[i] - want[i]) <= 1e-5 * (std::abs(want[i]) + floor)
                           : got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    if (close) continue;
    FAIL() << "element " << i << " of " << ToString(expected.shape()) << " is " << got[i]
           << ", not " << want[i];
  }
}

}  // namespace

int64_t Trial::Between(int64_t least, int64_t most) {
  state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
  const uint64_t mixed = (state_ ^ (state_ >> 29)) * 0x9e3779b97f4a7c15U;
  return least + (static_cast<int64_t>(mixed >> 32) % (most - least + 1));
}

ops::Activation Trial::AnyActivation() {
  using enum ops::Activation::Kind;
  if (Chance(3)) return {};
  if (Chance(2)) return {kClip, -0.25, 0.75};
  return {OneOf({kLeakyRelu, kSigmoid, kHardSigmoid, kHardSwish, kSilu, kTanh, kGelu, kGeluTanh}),
          0.25, 0.5};
}

Tensor Trial::Random(const Shape& shape, float scale) {
  constexpr int64_t kSteps = 1 << 20;
  Tensor tensor = Tensor::Allocate(DataType::kFloat32, shape).value();
  for (float& element : tensor.elements<float>()) {
    element = scale * static_cast<float>(Between(-kSteps, kSteps)) / kSteps;
  }
  return tensor;
}

ValueId Trial::Input(Tensor tensor, std::optional<Dims> declared) {
  const DataType type = tensor.type();
  inputs_.push_back(std::move(tensor));
  return writer.Input(absl::StrFormat("x%d", inputs_.size()), type, std::move(declared));
}

void Trial::ExpectMatches(const std::vector<ValueId>& outputs, std::string_view kernel,
                          float floor) {
  static ThreadPool pool(kMostThreads);
  for (size_t i = 0; i < outputs.size(); ++i) writer.Output(absl::StrFormat("y%d", i), outputs[i]);
  ASSERT_TRUE(writer.status().ok()) << writer.status();
  const std::vector<Tensor> expected =
      Executable::Create(graph, std::make_shared<reference::ReferenceBackend>())
          .value()
          ->Run(inputs_)
          .value();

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
      const auto actual = (*executable)->Run(inputs_, {.pool = &pool, .observer = observer});
      ASSERT_TRUE(actual.ok()) << actual.status();
      EXPECT_THAT(kernels, testing::HasSubstr(std::string(kernel)));
      EXPECT_THAT(kernels, testing::Not(testing::HasSubstr("reference")));
      for (size_t i = 0; i < expected.size(); ++i) {
        if (steps > 0 && ElementSize(expected[i].type()) == 1) {
          ExpectStepsClose((*actual)[i], expected[i], steps);
        } else {
          ExpectElementsClose((*actual)[i], expected[i], floor);
        }
      }
    }
  }
}

void Sweep(int count, void (*test)(Trial& trial)) {
  for (int seed = 1; seed <= count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrFormat("seed %d", seed));
    Trial trial(seed);
    test(trial);
  }
}

}  // namespace sennit::cpu

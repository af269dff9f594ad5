#include <gmock/gmock.h>

#include <thread>

#include "compute/executor/plan.h"
#include "tests/compute/opencl/harness.h"
#include "tests/support/scratch_folder.h"

namespace sennit::opencl {
namespace {

using testing::HasSubstr;

ProgramSpec SumProgram() {
  ProgramSpec program({});
  program.text = R"(
    kernel void sum(global const float* POINTER(a), global const float* POINTER(b),
                    global float* POINTER(y), int count, global int* POINTER(fault)) {
      BIND(a); BIND(b); BIND(y); BIND(fault);
      const int i = get_global_id(0);
      if (i >= count) return;
      y[i] = a[i] + b[i];
      if (y[i] < 0) *fault = 1;
    })";
  return program;
}

// Graphs of Adds, on a kernel of the test's own that refuses a negative sum.
class DeviceRuntime : public testing::Test {
 protected:
  static constexpr int64_t kCount = 1000;

  static Tensor Filled(float value) { return Tensor::Vector(std::vector<float>(kCount, value)); }

  // y = 8 x + 1, with three tensors alive at once.
  std::unique_ptr<Executable> Load(const DeviceInfo& info) {
    const auto choose = [](Device&, const KernelRequest& request, Candidates& candidates) {
      const auto build = [&request](KernelBuilder& builder) {
        const int64_t count = ElementCount(request.output_shape());
        builder.LaunchEach(SumProgram(), "sum", count,
                           {Input{0}, Input{1}, Output{}, count, builder.AddFault("negative")});
      };
      const auto refuse = [](KernelBuilder& builder) { builder.Fail(Unsupported("unfit")); };
      candidates = {{"unfit", refuse}, {"sum", build}};
    };
    backend_ = std::make_shared<Unfused>(OpenClBackend::Create(info, {.choose = choose}).value());
    Graph graph;
    GraphWriter writer(graph);
    const ValueId x = writer.Input("x", DataType::kFloat32, Dims{kCount});
    const ValueId twice = writer.Add("Add", {x, x});
    const ValueId four = writer.Add("Add", {twice, twice});
    const ValueId eight = writer.Add("Add", {writer.Add("Add", {four, twice}), twice});
    writer.Output("y", writer.Add("Add", {eight, writer.Constant(Filled(1))}));
    return Executable::Create(std::move(graph), backend_).value();
  }

  class Unfused final : public Backend {
   public:
    explicit Unfused(std::shared_ptr<Backend> device) : device_(std::move(device)) {}

    std::string_view name() const override { return "unfused"; }
    absl::Status Supports(const Graph&, const Node&) const override { return absl::OkStatus(); }
    absl::StatusOr<std::unique_ptr<CompiledNode>> Compile(const KernelRequest& r) const override {
      return device_->Compile(r);
    }
    MemoryRules memory_rules() const override { return device_->memory_rules(); }
    absl::StatusOr<std::unique_ptr<const PlanRunner>> CreateRunner(const Plan& plan,
                                                                   WeightCache& weights) override {
      return device_->CreateRunner(plan, weights);
    }
    size_t pooled_bytes() const override { return device_->pooled_bytes(); }
    void TrimPools() override { device_->TrimPools(); }

   private:
    std::shared_ptr<Backend> device_;
  };

  std::shared_ptr<Backend> backend_;
};

TEST_F(DeviceRuntime, ConcurrentRunsKeepTheirOwnTensors) {
  for (const bool unified : {false, true}) {
    DeviceInfo info = TestDevice();
    info.unified_memory = unified;
    const auto model = Load(info);
    std::vector<std::jthread> threads;
    for (const float x : {1.0F, 2.0F, 3.0F}) {
      const auto run = [&, x] {
        for (int round = 0; round < 10; ++round) {
          EXPECT_EQ(model->Run(std::array{Filled(x)}).value()[0], Filled((8 * x) + 1));
        }
      };
      // Oclgrind works from one thread only, though OpenCL allows many.
      if (info.platform == "Oclgrind") {
        run();
      } else {
        threads.emplace_back(run);
      }
    }
  }
  EXPECT_GT(backend_->pooled_bytes(), 0);
  backend_->TrimPools();
  EXPECT_EQ(backend_->pooled_bytes(), 0);
}

TEST_F(DeviceRuntime, AnArenaOverTheAllocationLimitBecomesBlobs) {
  DeviceInfo info = TestDevice();
  info.largest_allocation = 4096;
  const auto model = Load(info);
  EXPECT_EQ(model->Run(std::array{Filled(2)}).value()[0], Filled(17));
  EXPECT_EQ(model->memory_use().arena_bytes, 3 * 4096);
}

TEST_F(DeviceRuntime, AFaultFailsOnlyItsRun) {
  const auto model = Load(TestDevice());
  const absl::Status status = model->Run(std::array{Filled(-1)}).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
  EXPECT_THAT(status.ToString(), HasSubstr("(Add): negative"));
  EXPECT_EQ(model->Run(std::array{Filled(1)}).value()[0], Filled(9));
}

TEST_F(DeviceRuntime, ALackOfMemoryGivesBothNumbers) {
  DeviceInfo info = TestDevice();
  info.memory_bytes = 10000;
  const absl::Status status = Load(info)->Run(std::array{Filled(1)}).status();
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  EXPECT_THAT(status.ToString(), HasSubstr("bytes are needed, and it has 10000"));
}

TEST(DevicePrograms, AFailedBuildQuotesTheLog) {
  ProgramSpec program({});
  program.text = "kernel void broken() { missing_name = 1; }";
  const auto device = Device::Open(TestDevice(), "").value();
  EXPECT_THAT(device->programs().Get(program, "broken").status().ToString(),
              HasSubstr("missing_name"));
}

TEST(DevicePrograms, ABinaryIsReusedUnlessItIsDamaged) {
  const ScratchFolder folder;
  const auto build = [&] {
    const auto device = Device::Open(TestDevice(), folder.path()).value();
    EXPECT_TRUE(device->programs().Get(SumProgram(), "sum").ok());
    return std::filesystem::directory_iterator(folder.path())->path();
  };
  const std::filesystem::path file = build();
  const auto long_ago = std::filesystem::last_write_time(file) - std::chrono::hours(1);
  std::filesystem::last_write_time(file, long_ago);
  EXPECT_EQ(std::filesystem::last_write_time(build()), long_ago);

  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 100);
  std::filesystem::last_write_time(file, long_ago);
  EXPECT_NE(std::filesystem::last_write_time(build()), long_ago);
}

}  // namespace
}  // namespace sennit::opencl

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>

#include "compute/opencl/tuning/problem.h"
#include "compute/opencl/tuning/tuner.h"
#include "compute/opencl/tuning/tuning_file.h"
#include "graph/io/file.h"
#include "tests/compute/opencl/harness.h"
#include "tests/support/scratch_folder.h"

// `oclgrind --uninitialized` loses track of a buffer that is filled, so there the tuner's fills,
// which are of single bytes, become writes.
// NOLINTNEXTLINE(readability-identifier-naming): it stands in for the driver's function.
cl_int clEnqueueFillBuffer(cl_command_queue command_queue, cl_mem buffer, const void* pattern,
                           size_t pattern_size, size_t offset, size_t size,
                           cl_uint num_events_in_wait_list, const cl_event* event_wait_list,
                           cl_event* event) {
  if (std::getenv("OCLGRIND_UNINITIALIZED") == nullptr) {
    return reinterpret_cast<decltype(&clEnqueueFillBuffer)>(dlsym(RTLD_NEXT, __func__))(
        command_queue, buffer, pattern, pattern_size, offset, size, num_events_in_wait_list,
        event_wait_list, event);
  }
  const std::string bytes(size, *static_cast<const char*>(pattern));
  return clEnqueueWriteBuffer(command_queue, buffer, CL_TRUE, offset, size, bytes.data(),
                              num_events_in_wait_list, event_wait_list, event);
}

namespace sennit::opencl {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A request for the graph's last node.
struct LastNode {
  explicit LastNode(const Graph& graph)
      : inputs(graph.InputInfos(graph.nodes.back())),
        outputs{graph.info(graph.nodes.back().outputs[0])},
        request{graph, graph.nodes.back(), inputs, outputs, weights, options} {}

  std::vector<const TensorInfo*> inputs;
  std::vector<TensorInfo> outputs;
  WeightCache weights;
  ExecutionOptions options;
  KernelRequest request;
};

// Negates the first `count` elements, and multiplies by `factor`.
Candidate Negation(std::string name, int count, float factor) {
  const auto build = [=](KernelBuilder& builder) {
    ProgramSpec program({});
    program.text = R"(
      kernel void negate(global const float* POINTER(x), global float* POINTER(y), int count,
                         float factor) {
        BIND(x); BIND(y);
        const int i = get_global_id(0);
        if (i < count) y[i] = -x[i] * factor;
      })";
    builder.LaunchEach(program, "negate", count, {Input{0}, Output{}, count, factor});
  };
  return {std::move(name), build};
}

TEST(DeviceTuner, OnlyACorrectCandidateWins) {
  using enum Measurement::Verdict;
  Trial t(1);
  t.writer.Add("Neg", {t.Input(Shape{100})});
  const LastNode node(t.graph);
  Candidates candidates = {Negation("inexact", 100, 1.01F),
                           Negation("incomplete", 99, 1),
                           {"unfit", [](KernelBuilder& b) { b.Fail(Unsupported("too large")); }},
                           Negation("plain", 100, 1)};
  const auto device = Device::Open(TestDevice(), "").value();
  Tuner tuner;
  tuner.Choose(*device, node.request, candidates);
  EXPECT_EQ(candidates[0].name, "plain");
  tuner.Choose(*device, node.request, candidates);

  ASSERT_EQ(tuner.contests().size(), 1);
  EXPECT_EQ(tuner.contests()[0].nodes, 2);
  std::vector<Measurement::Verdict> verdicts;
  for (const Measurement& m : tuner.contests()[0].measurements) verdicts.push_back(m.verdict);
  EXPECT_THAT(verdicts, ElementsAre(kWrong, kWrong, kUnusable, kCorrect));
  EXPECT_EQ(tuner.winners(), (Winners{{"Neg FP32[100] -> FP32[100] f32", "plain"}}));
  EXPECT_EQ(tuner.Favourites(), tuner.winners());
}

// Users' files hold this text.
TEST(DeviceTuner, AProblemKeepsItsName) {
  Trial t(1);
  t.writer.Add("Conv", {t.Input(Shape{1, 2, 8, 8}), t.Constant({4, 2, 3, 3})},
               {{"pads", Ints{1, 1, 1, 1}}, {"strides", Ints{1, 1}}, {"kernel_shape", Ints{3, 3}}});
  LastNode node(t.graph);
  node.options = {Precision::kF16, false};
  EXPECT_EQ(ProblemOf(node.request),
            "Conv pads=1,1,1,1 FP32[1,2,8,8] const:FP32[4,2,3,3] -> FP32[1,4,8,8] f16 no-winograd");
}

class TuningFile : public testing::Test {
 protected:
  void Write(std::string_view text) const { ASSERT_TRUE(WriteFile(path_, text).ok()); }
  std::string Text() const {
    std::ostringstream text;
    text << std::ifstream(path_, std::ios::binary).rdbuf();
    return text.str();
  }

  ScratchFolder folder_;
  const DeviceInfo device_{.name = "../Some GPU (PCIe)", .driver = "550.54/1"};
  const std::filesystem::path path_ = TuningFilePath(folder_.path(), device_);
};

TEST_F(TuningFile, IsNamedAfterTheDeviceAndDriver) {
  EXPECT_EQ(path_, folder_.path() / "some-gpu-pcie_550.54-1.txt");
  EXPECT_EQ(ReadTuningFile(path_).value(), Winners());
}

TEST_F(TuningFile, AnUpdateKeepsOtherEntriesAndComments) {
  Write("\xEF\xBB\xBFsennit-tuning 1\r\n# mine => kept\r\n\r\na => old\r\n  b  =>  tile 8 ");
  EXPECT_EQ(ReadTuningFile(path_).value(), (Winners{{"a", "old"}, {"b", "tile 8"}}));
  ASSERT_TRUE(UpdateTuningFile(path_, {{"a", "new"}}).ok());
  EXPECT_EQ(Text(), "sennit-tuning 1\n# mine => kept\nb  =>  tile 8\na => new\n");
}

TEST_F(TuningFile, ConcurrentUpdatesAllArrive) {
  std::vector<std::jthread> threads;
  for (const char* problem : {"a", "b", "c", "d", "e", "f"}) {
    threads.emplace_back(
        [this, problem] { EXPECT_TRUE(UpdateTuningFile(path_, {{problem, "x"}}).ok()); });
  }
  threads.clear();
  EXPECT_EQ(ReadTuningFile(path_).value().size(), 6);
}

TEST_F(TuningFile, OneThatCannotBeReadIsLeftAlone) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"sennit-tuning 2\na => b\n", "later release"},
      {"a => b\n", "its first line"},
      {"sennit-tuning 1\na => b\nConv pa", "'Conv pa' is not"},
      {std::string("sennit-tuning 1\n\0\0", 18), "not UTF-8"}};
  for (const auto& [text, message] : cases) {
    Write(text);
    EXPECT_THAT(ReadTuningFile(path_).status().ToString(), HasSubstr(message));
    EXPECT_THAT(UpdateTuningFile(path_, {{"a", "c"}}).ToString(), HasSubstr(path_.string()));
    EXPECT_EQ(Text(), text);
  }
}

TEST_F(TuningFile, AnUnknownOrUnreadableWinnerLeavesTheDefault) {
  Trial t(1);
  t.writer.Add("Neg", {t.Input(Shape{3})});
  const LastNode node(t.graph);
  const auto device = Device::Open(TestDevice(), "").value();
  const auto chosen = [&](const std::string& entry) {
    Write("sennit-tuning 1\nNeg FP32[3] -> FP32[3] f32" + entry);
    Candidates candidates = {{"first"}, {"second"}};
    TunedSettings(device_, {.tuning_dir = folder_.path()})
        .choose(*device, node.request, candidates);
    return candidates[0].name;
  };
  EXPECT_EQ(chosen(" => second"), "second");
  EXPECT_EQ(chosen(" => retired"), "first");
  EXPECT_EQ(chosen(" => second\ndamage"), "first");
}

}  // namespace
}  // namespace sennit::opencl

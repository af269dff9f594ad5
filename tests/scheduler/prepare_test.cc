#include <sys/stat.h>

#include <fstream>

#include "scheduler/prepare/preparer.h"
#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

class PrepareTest : public testing::Test {
 protected:
  // Adds 16 KiB of external data, all `weight`, to its input.
  std::filesystem::path SaveWithWeights(float weight) const {
    Graph graph;
    GraphWriter writer(graph);
    const ValueId x = writer.Input("x", DataType::kFloat32, Dims{1024, 4});
    writer.Output("y", writer.Add("Add", {x, writer.Constant(Rows(1024, weight))}));
    return Save(graph, folder_.path() / "model.onnx");
  }

  absl::StatusOr<PreparedModel> Prepare(const std::filesystem::path& file,
                                        const ModelOptions& model = {}) const {
    return Preparer::Create(options_).value()->Prepare(file, model);
  }

  static float WeightOf(const PreparedModel& model) {
    const Graph graph = model.Import().value();
    return graph.info(graph.nodes[0].inputs[1]).constant.elements<float>().back();
  }

  static ino_t FileOf(const PreparedModel& model) {
    struct stat file{};
    fstat(model.weights_file.get(), &file);
    return file.st_ino;
  }

  std::vector<std::filesystem::path> Entries() const {
    return {std::filesystem::directory_iterator(options_.cache_dir), {}};
  }

  ScratchFolder folder_;
  PrepareOptions options_{.cache_dir = folder_.path() / "cache"};
};

TEST_F(PrepareTest, TheKeyIsContentAndOptions) {
  const PreparedModel first = Prepare(SaveWithWeights(2)).value();
  EXPECT_EQ(FileOf(Prepare(SaveWithWeights(2)).value()), FileOf(first));
  EXPECT_EQ(Entries().size(), 1);
  EXPECT_EQ(WeightOf(Prepare(SaveWithWeights(3)).value()), 3);
  EXPECT_THAT(Prepare(SaveWithWeights(3), {.disabled_passes = {"no-such-pass"}}),
              FailsWith(absl::StatusCode::kInvalidArgument, "no-such-pass"));
  EXPECT_EQ(Entries().size(), 2);
}

TEST_F(PrepareTest, SurvivesADeletedOrDamagedCache) {
  const auto preparer = Preparer::Create(options_).value();
  const PreparedModel held = preparer->Prepare(SaveWithWeights(2), {}).value();
  std::filesystem::remove_all(options_.cache_dir);
  EXPECT_EQ(WeightOf(held), 2);
  EXPECT_EQ(WeightOf(preparer->Prepare(SaveWithWeights(2), {}).value()), 2);
  std::filesystem::resize_file(Entries().at(0) / "graph.onnx.weights", 100);
  EXPECT_EQ(WeightOf(preparer->Prepare(SaveWithWeights(2), {}).value()), 2);
}

TEST_F(PrepareTest, EvictsTheLeastRecentlyUsedAndNothingElse) {
  options_.cache_bytes = 40'000;
  const PreparedModel often = Prepare(SaveWithWeights(2)).value();
  std::ofstream(options_.cache_dir / "notes.txt") << "mine";
  for (const float weight : {3.0F, 4.0F, 5.0F}) {
    ASSERT_TRUE(Prepare(SaveWithWeights(weight)).ok());
    for (const auto& entry : Entries()) {
      std::filesystem::last_write_time(entry, last_write_time(entry) - std::chrono::minutes(1));
    }
    EXPECT_EQ(FileOf(Prepare(SaveWithWeights(2)).value()), FileOf(often));
  }
  EXPECT_EQ(Entries().size(), 3);
  EXPECT_TRUE(exists(options_.cache_dir / "notes.txt"));
}

TEST_F(PrepareTest, ReportsWhatIsWrongWithTheFile) {
  EXPECT_THAT(Prepare(folder_.path() / "absent.onnx"),
              FailsWith(absl::StatusCode::kNotFound, "absent.onnx"));
  const std::filesystem::path file = SaveWithWeights(2);
  std::filesystem::resize_file(file, file_size(file) / 2);
  EXPECT_THAT(Prepare(file), FailsWith(absl::StatusCode::kInvalidArgument, "truncated"));
  options_.cache_dir = file / "cache";
  EXPECT_FALSE(Preparer::Create(options_).ok());
}

TEST_F(PrepareTest, ReportsACrashAndATimeLimit) {
  options_.command = {{"sennit", "crash"}};
  EXPECT_THAT(Prepare(SaveWithWeights(2)), FailsWith(absl::StatusCode::kInternal, "SIGABRT"));
  options_.command = {{"sennit", "hang"}};
  options_.time_limit = std::chrono::milliseconds(50);
  EXPECT_THAT(Prepare(SaveWithWeights(2)),
              FailsWith(absl::StatusCode::kDeadlineExceeded, "limit of 0.05 s"));
}

TEST_F(PrepareTest, LimitsMemory) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's allocator ends the child in its own way";
#endif
  // A graph (field 7) of a million empty nodes (field 1): two bytes each, and far more once parsed.
  std::string bytes = "\x3a\x80\x80\x80\x01";
  for (int node = 0; node < 1 << 20; ++node) bytes += std::string("\x0a\x00", 2);
  std::ofstream(folder_.path() / "bomb.onnx") << bytes;
  options_.memory_bytes = size_t{32} << 20;
  EXPECT_THAT(Prepare(folder_.path() / "bomb.onnx"),
              FailsWith(absl::StatusCode::kResourceExhausted, "limit of 32 MiB"));
  EXPECT_TRUE(Prepare(SaveWithWeights(2)).ok());
}

}  // namespace
}  // namespace sennit::test

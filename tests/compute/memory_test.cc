#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "compute/memory/blob_planner.h"
#include "compute/memory/pool_manager.h"
#include "compute/memory/storage_map.h"

namespace sennit {
namespace {

TEST(ArenaPlanner, LiveBlocksNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Lifetime> blocks(random() % 30);
    for (Lifetime& block : blocks) {
      const size_t first = random() % 20;
      block = {random() % 1000, first, first + (random() % 6)};
    }
    const MemoryRules rules = round % 2 == 0 ? MemoryRules() : MemoryRules{512, 512, 2048};
    const ArenaLayout layout = PlanArena(blocks, rules);
    EXPECT_GE(layout.size, layout.peak_live_bytes);
    for (size_t a = 0; a < blocks.size(); ++a) {
      const size_t end = layout.offsets[a] + blocks[a].size;
      ASSERT_LE(end, layout.size);
      ASSERT_EQ(layout.offsets[a] % rules.alignment, 0);
      const auto next_blob = std::ranges::upper_bound(layout.blob_starts, layout.offsets[a]);
      const size_t blob_end = next_blob != layout.blob_starts.end() ? *next_blob : layout.size;
      ASSERT_LE(end, blob_end);
      ASSERT_LE(blob_end - next_blob[-1], rules.largest_allocation);
      for (size_t b = 0; b < a; ++b) {
        if (blocks[a].last < blocks[b].first || blocks[b].last < blocks[a].first) continue;
        ASSERT_TRUE(end <= layout.offsets[b] ||
                    layout.offsets[b] + blocks[b].size <= layout.offsets[a]);
      }
    }
  }
}

TEST(OffsetPlanner, AChainNeedsTwoBlocks) {
  std::vector<Lifetime> chain(10);
  for (size_t step = 0; step < chain.size(); ++step) chain[step] = {640, step, step + 1};
  const ArenaLayout layout = PlanOffsets(chain);
  EXPECT_EQ(layout.size, 1280);
  EXPECT_EQ(layout.peak_live_bytes, 1280);
}

TEST(PoolManager, HoldsOneArenaPerConcurrentRun) {
  PoolManager pool(Buffer::Allocate);
  {
    const auto first = pool.Borrow(100);
    const auto second = pool.Borrow(200);
    EXPECT_NE(first->data(), second->data());
  }
  EXPECT_TRUE(pool.Borrow(150).ok());
  EXPECT_EQ(pool.total_bytes(), 300);
  EXPECT_TRUE(pool.Borrow(1000).ok());
  EXPECT_EQ(pool.total_bytes(), 1100);
  pool.Trim();
  EXPECT_EQ(pool.total_bytes(), 0);
}

bool RunsInPlace(StorageMap& storage, StorageMap::Id output,
                 const std::vector<StorageMap::Id>& inputs) {
  storage.TryInPlace(output, inputs, std::vector<size_t>{0});
  return storage.place(output).root != output;
}

TEST(StorageMap, WritesInPlaceOnlyOverWhatIsDead) {
  StorageMap storage;
  const auto input = storage.Add({16, 0, 0}, true);
  const auto a = storage.Add({16, 0, 1}, false);
  const auto b = storage.Add({16, 1, 2}, false);
  const auto view_of_b = storage.Add({16, 2, 4}, false);
  const auto second_view = storage.Add({16, 2, 3}, false);
  const auto c = storage.Add({16, 3, 4}, false);
  const auto d = storage.Add({16, 4, 5}, false);
  EXPECT_FALSE(RunsInPlace(storage, a, {input}));
  EXPECT_TRUE(RunsInPlace(storage, b, {a}));
  storage.MakeView(view_of_b, b, 0);
  storage.MakeView(second_view, b, 0);
  EXPECT_FALSE(RunsInPlace(storage, c, {second_view})) << "another view is read later";
  EXPECT_FALSE(RunsInPlace(storage, d, {c, c})) << "input 1 may be read after it is written";
}

TEST(StorageMap, AssemblesOnlyDistinctMovableParts) {
  StorageMap storage;
  const auto input = storage.Add({16, 0, 2}, true);
  const auto a = storage.Add({16, 0, 2}, false);
  const auto b = storage.Add({16, 1, 5}, false);
  const auto whole = storage.Add({32, 2, 3}, false);
  EXPECT_FALSE(storage.TryAssemble(whole, std::vector{a, input}));
  EXPECT_FALSE(storage.TryAssemble(whole, std::vector{a, a}));
  ASSERT_TRUE(storage.TryAssemble(whole, std::vector{a, b}));
  EXPECT_EQ(storage.place(b).offset, 16);
  EXPECT_EQ(storage.lifetime(whole).first, 0);
  EXPECT_EQ(storage.lifetime(whole).last, 5);
}

}  // namespace
}  // namespace sennit

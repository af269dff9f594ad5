#include <gtest/gtest.h>

#include <string>

#include "graph/ops/vision/image.h"

namespace sennit::vision {
namespace {

// The row with five more pixels on each side.
std::string Extended(const std::string& row, Border::Mode mode) {
  std::string extended;
  for (int64_t x = -5; x < std::ssize(row) + 5; ++x) {
    const int64_t source = Border{mode}.Source(x, std::ssize(row));
    extended += source < 0 ? '.' : row[source];
  }
  return extended;
}

TEST(Border, ReachesFurtherThanTheImageIsWide) {
  EXPECT_EQ(Extended("abc", Border::Mode::kReplicate), "aaaaaabcccccc");
  EXPECT_EQ(Extended("abc", Border::Mode::kConstant), ".....abc.....");
  EXPECT_EQ(Extended("abc", Border::Mode::kReflect), "babcbabcbabcb");
  EXPECT_EQ(Extended("a", Border::Mode::kReflect), "aaaaaaaaaaa");
}

}  // namespace
}  // namespace sennit::vision

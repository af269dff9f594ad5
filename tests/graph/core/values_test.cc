// Element types, tensors, dimensions and signatures.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "graph/core/dim.h"
#include "graph/core/signature.h"

namespace sennit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Float16, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    Float16 half{};
    half.bits = bits;
    const auto value = static_cast<float>(half);
    EXPECT_EQ(std::isnan(value), (bits & 0x7fff) > 0x7c00);
    if (!std::isnan(value)) {
      ASSERT_EQ(Float16(value).bits, bits);
    }
  }
}

TEST(Float16, RoundsToNearestEven) {
  EXPECT_EQ(Float16(1.0F).bits, 0x3c00);
  EXPECT_EQ(Float16(1 + 0x1p-11F).bits, 0x3c00);
  EXPECT_EQ(Float16(1 + 0x3p-11F).bits, 0x3c02);
  EXPECT_EQ(Float16(65519.0F).bits, 0x7bff);
  EXPECT_EQ(Float16(65520.0F).bits, 0x7c00);
  EXPECT_EQ(Float16(0x3p-25F).bits, 2);
  EXPECT_EQ(Bfloat16(1 + 0x1p-8F).bits, 0x3f80);
  EXPECT_EQ(Bfloat16(1 + 0x3p-8F).bits, 0x3f82);
}

TEST(Tensor, FloatsSaturateAndIntegersWrap) {
  EXPECT_THAT(ToVector<int8_t>(Tensor::Vector<float>({-1.9F, 300, -300, NAN})),
              ElementsAre(-1, 127, -128, 0));
  EXPECT_THAT(ToVector<int8_t>(Tensor::Vector<int32_t>({200, -129})), ElementsAre(-56, 127));
}

TEST(Tensor, RefusesBadShapesAndSizes) {
  const std::vector<std::byte> bytes(10);
  EXPECT_EQ(Tensor::FromBytes(DataType::kFloat32, {1, 3}, bytes).status().message(),
            "expected 12 bytes for FP32 [1,3], got 10");
  EXPECT_THAT(CheckShape(Shape{2, -1}).ToString(), HasSubstr("negative"));
  EXPECT_THAT(CheckShape(Shape{0, int64_t{1} << 39, int64_t{1} << 39}).ToString(),
              HasSubstr("limit"));
  EXPECT_THAT(CheckShape(Shape(17, 1)).ToString(), HasSubstr("rank 17"));
}

TEST(Tensor, ChecksTheLengthsOfByteStrings) {
  const std::vector<char> two = {2, 0, 0, 0, 'h', 'i', 0, 0, 0, 0};
  const auto bytes = std::as_bytes(std::span(two));
  EXPECT_TRUE(CheckTensorBytes(DataType::kBytes, {2}, bytes).ok());
  EXPECT_FALSE(CheckTensorBytes(DataType::kBytes, {1}, bytes).ok());
  EXPECT_FALSE(CheckTensorBytes(DataType::kBytes, {3}, bytes).ok());
  EXPECT_FALSE(CheckTensorBytes(DataType::kBytes, {1}, bytes.first(5)).ok());
}

TEST(Dim, SymbolsComeBackOutOfProducts) {
  const Dim batch = Dim::Symbol(0);
  const Dim length = Dim::Symbol(1);
  EXPECT_TRUE(batch * length * 768 / (length * 768) == batch);
  EXPECT_TRUE(batch + batch == batch * 2);
  EXPECT_TRUE(length - length == 0);
  const std::vector<std::string> names = {"batch"};
  EXPECT_EQ(ToString(Dims{batch * length * 12, 3, Dim()}, names), "[12*batch*s1,3,?]");
}

TEST(Dim, WhatHasNoFormIsUnknown) {
  const Dim batch = Dim::Symbol(0);
  const Dim largest = std::numeric_limits<int64_t>::max();
  for (const Dim dim : {batch + 1, batch / 2, Dim(4) / 0, largest + 1, largest * 2}) {
    EXPECT_TRUE(dim.is_unknown());
    EXPECT_FALSE(dim == Dim());
  }
  EXPECT_TRUE(Dim(-7) / 2 == -4);
}

TEST(Signature, NamesTheInputWhatWasExpectedAndWhatCame) {
  const Dims dims = {Dim::Symbol(0), 2};
  const Signature signature{
      .inputs = {{"a", DataType::kFloat32, dims}, {"b", DataType::kFloat32, dims}},
      .symbols = {"batch"}};
  const Tensor row = Tensor::Of<float>({1, 2}, {1, 2});
  const Tensor rows = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
  const auto error = [&](std::vector<NamedTensor> tensors) {
    return std::string(signature.OrderInputs(std::move(tensors)).status().message());
  };
  EXPECT_EQ(error({{"b", row}, {"a", row}}), "");
  EXPECT_EQ(error({{"c", row}}), "unknown input 'c': expected 'a', 'b'");
  EXPECT_EQ(error({{"a", row}}), "input 'b' is missing: expected 'a', 'b'");
  EXPECT_EQ(error({{"a", row}, {"a", row}}), "input 'a' is given twice");
  EXPECT_EQ(error({{"a", Tensor::Scalar(1)}, {"b", row}}),
            "input 'a': expected type FP32, got INT32");
  EXPECT_EQ(error({{"a", row.Reshaped({2, 1})}, {"b", row}}),
            "input 'a': expected shape [batch,2], got [2,1]");
  EXPECT_EQ(error({{"a", row}, {"b", rows}}),
            "input 'b': expected shape [batch,2] with batch = 1 as in input 'a', got [2,2]");
}

}  // namespace
}  // namespace sennit

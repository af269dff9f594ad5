#include "graph/io/npy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "graph/io/file.h"
#include "tests/support/scratch_folder.h"

namespace sennit {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;

class NpyTest : public ::testing::Test {
 protected:
  static std::string File(const std::string& header, const std::string& elements,
                          char version = 1) {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    return "\x93NUMPY"s + version + '\0' + length + header + elements;
  }

  static std::string Header(const std::string& descr, const std::string& shape,
                            const std::string& fortran_order = "False") {
    return "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape +
           ", }  \n";
  }

  absl::StatusOr<Tensor> Read(const std::string& content) const {
    EXPECT_TRUE(WriteFile(path_, content).ok());
    return ReadNpy(path_);
  }

  std::string Refusal(const std::string& content) const {
    return Read(content).status().ToString();
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  ScratchFolder folder_;
  std::filesystem::path path_ = folder_.path() / "array.npy";
};

TEST_F(NpyTest, ReadsEveryVersion) {
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_EQ(Read(File(Header("'<i2'", "(2,)"), "\1\0\2\1"s, version)).value(),
              Tensor::Vector<int16_t>({1, 258}));
  }
}

TEST_F(NpyTest, ReadsFortranOrder) {
  EXPECT_EQ(
      Read(File(Header("'|u1'", "(2, 3, 2)", "True"), "\0\6\2\10\4\12\1\7\3\11\5\13"s)).value(),
      Tensor::Of<uint8_t>({2, 3, 2}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
}

TEST_F(NpyTest, ReadsBigEndian) {
  EXPECT_EQ(Read(File(Header("'>f4'", "(2,)"), "\x3f\x80\0\0\xc0\0\0\0"s)).value(),
            Tensor::Vector<float>({1, -2}));
}

TEST_F(NpyTest, ReadsOtherWritersHeaders) {
  EXPECT_EQ(Read(File(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "\7\11")).value(),
            Tensor::Of<uint8_t>({1, 2}, {7, 9}));
}

TEST_F(NpyTest, WritesWhatItReads) {
  for (const Tensor& tensor :
       {Tensor::Scalar(2.5), Tensor::Scalar(true), Tensor::Scalar(Float16(0.5F)),
        Tensor::Vector<int64_t>({-1, int64_t{1} << 40}), Tensor::Of<float>({2, 0, 3}, {}),
        Tensor::Of<float>({2, 2}, {1, 2, 3, 4})}) {
    ASSERT_TRUE(WriteNpy(path(), tensor).ok());
    EXPECT_EQ(ReadNpy(path()).value(), tensor);
    EXPECT_EQ((std::filesystem::file_size(path()) - tensor.bytes().size()) % 64, 0U);
  }
}

TEST_F(NpyTest, RefusesEveryTruncation) {
  const std::string whole = File(Header("'<i2'", "(2,)"), "abcd");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(Refusal(whole.substr(0, size)), HasSubstr("array.npy")) << size;
  }
}

TEST_F(NpyTest, SaysWhatIsWrong) {
  EXPECT_THAT(Refusal("PK\3\4"), HasSubstr(".npz"));
  EXPECT_THAT(Refusal(File("{}", "", 4)), HasSubstr("got 4"));
  EXPECT_THAT(Refusal(File("{'descr': '<f4'}", "")), HasSubstr("lacks"));
  EXPECT_THAT(Refusal(File("{'descr", "")), HasSubstr("closing quote"));
  EXPECT_THAT(Refusal(File(Header("'|O'", "()"), "")), HasSubstr("dtype '|O'"));
  EXPECT_THAT(Refusal(File(Header("''", "()"), "")), HasSubstr("dtype ''"));
  EXPECT_THAT(Refusal(File(Header("[('a', '<f4')]", "()"), "")), HasSubstr("structured"));
  EXPECT_THAT(Refusal(File(Header("'<f4'", "(x,)"), "")), HasSubstr("expected an extent"));
  EXPECT_THAT(Refusal(File(Header("'<f4'", "(-1,)"), "")), HasSubstr("-1"));
  EXPECT_THAT(Refusal(File(Header("'<f4'", "(100000000000,)"), "1234567")),
              AllOf(HasSubstr("400000000000"), HasSubstr("7")));
}

TEST_F(NpyTest, ReportsWhatItCannotWrite) {
  EXPECT_THAT(WriteNpy(path(), Tensor::Scalar(Bfloat16(1))).ToString(), HasSubstr("BF16"));
  EXPECT_THAT(WriteNpy(path() / "below.npy", Tensor::Scalar(1)).ToString(), HasSubstr("below.npy"));
}

}  // namespace
}  // namespace sennit

#include "tests/support/random_graph.h"

#include <cmath>

#include "compute/executor/executable.h"
#include "compute/reference/reference_backend.h"

namespace sennit {
namespace {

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

void ExpectElementsClose(const Tensor& actual, const Tensor& expected, float floor,
                         double tolerance) {
  ASSERT_EQ(actual.shape(), expected.shape());
  if (expected.type() != DataType::kFloat32) {
    EXPECT_TRUE(actual == expected);
    return;
  }
  const float* got = actual.elements<float>().data();
  const float* want = expected.elements<float>().data();
  for (int64_t i = 0, count = expected.element_count(); i < count; ++i) {
    const bool close = std::isfinite(want[i])
                           ? std::abs(got[i] - want[i]) <= tolerance * (std::abs(want[i]) + floor)
                           : got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    if (close) continue;
    FAIL() << "element " << i << " of " << ToString(expected.shape()) << " is " << got[i]
           << ", not " << want[i];
  }
}

}  // namespace

int64_t RandomGraph::Between(int64_t least, int64_t most) {
  state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
  const uint64_t mixed = (state_ ^ (state_ >> 29)) * 0x9e3779b97f4a7c15U;
  return least + (static_cast<int64_t>(mixed >> 32) % (most - least + 1));
}

ops::Activation RandomGraph::AnyActivation() {
  using enum ops::Activation::Kind;
  if (Chance(3)) return {};
  if (Chance(2)) return {kClip, -0.25, 0.75};
  return {OneOf({kLeakyRelu, kSigmoid, kHardSigmoid, kHardSwish, kSilu, kTanh, kGelu, kGeluTanh}),
          0.25, 0.5};
}

Tensor RandomGraph::Random(const Shape& shape, float scale) {
  constexpr int64_t kSteps = 1 << 20;
  Tensor tensor = Tensor::Allocate(DataType::kFloat32, shape).value();
  for (float& element : tensor.elements<float>()) {
    element = scale * static_cast<float>(Between(-kSteps, kSteps)) / kSteps;
  }
  return tensor;
}

ValueId RandomGraph::Input(Tensor tensor, std::optional<Dims> declared) {
  const DataType type = tensor.type();
  inputs_.push_back(std::move(tensor));
  return writer.Input(absl::StrFormat("x%d", inputs_.size()), type, std::move(declared));
}

absl::StatusOr<std::vector<Tensor>> RandomGraph::Finish(const std::vector<ValueId>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) writer.Output(absl::StrFormat("y%d", i), outputs[i]);
  SENNIT_RETURN_IF_ERROR(writer.status());
  SENNIT_ASSIGN_OR_RETURN(
      const auto executable,
      Executable::Create(graph, std::make_shared<reference::ReferenceBackend>()));
  return executable->Run(inputs_);
}

void RandomGraph::ExpectClose(const std::vector<Tensor>& actual,
                              const std::vector<Tensor>& expected, float floor) const {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (steps > 0 && ElementSize(expected[i].type()) == 1) {
      ExpectStepsClose(actual[i], expected[i], steps);
    } else {
      ExpectElementsClose(actual[i], expected[i], floor, tolerance);
    }
  }
}

}  // namespace sennit

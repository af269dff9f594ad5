// Small graphs with seeded random operands, for comparing a backend with the reference one.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "graph/core/execution_options.h"
#include "graph/core/graph_writer.h"
#include "graph/ops/activation.h"

namespace sennit {

class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : state_(seed) {}

  // Both ends are included.
  int64_t Between(int64_t least, int64_t most);
  bool Chance(int64_t one_in) { return Between(1, one_in) == 1; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  ops::Activation AnyActivation();
  // Uniform in [-scale, scale].
  Tensor Random(const Shape& shape, float scale = 1);

  ValueId Input(Tensor tensor, std::optional<Dims> declared);
  ValueId Input(const Tensor& tensor) { return Input(tensor, ToDims(tensor.shape())); }
  ValueId Input(const Shape& shape) { return Input(Random(shape)); }
  ValueId Constant(const Shape& shape, float scale = 1) {
    return writer.Constant(Random(shape, scale));
  }
  // A constant, or now and then an input.
  ValueId Weights(const Shape& shape, float scale = 1) {
    return Chance(4) ? Input(Random(shape, scale)) : Constant(shape, scale);
  }
  Shape ShapeOf(ValueId value) const { return writer.info(value).shape().value(); }

  ExecutionOptions options;
  // How far an element may be off, as a share of the sum of its own size and the test's floor.
  double tolerance = 1e-5;
  // How far an 8-bit output may be off.
  int steps = 0;
  Graph graph;
  GraphWriter writer{graph};

 protected:
  const std::vector<Tensor>& inputs() const { return inputs_; }
  // Names the graph's outputs, and returns what the reference backend gives for them.
  absl::StatusOr<std::vector<Tensor>> Finish(const std::vector<ValueId>& outputs);
  void ExpectClose(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                   float floor) const;

 private:
  uint64_t state_;
  std::vector<Tensor> inputs_;
};

// Calls `test` with `count` differently seeded trials, and stops at the first that fails.
template <typename Trial>
void SweepSeeds(int count, void (*test)(Trial& trial)) {
  for (int seed = 1; seed <= count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrFormat("seed %d", seed));
    Trial trial(seed);
    test(trial);
  }
}

}  // namespace sennit

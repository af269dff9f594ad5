// Compares the CPU backend with the reference backend on small random graphs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compute/cpu/isa.h"
#include "graph/core/execution_options.h"
#include "graph/core/graph_writer.h"
#include "graph/ops/activation.h"

namespace sennit::cpu {

// A graph with seeded random operands.
class Trial {
 public:
  explicit Trial(uint64_t seed) : state_(seed) {}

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

  // Runs on every instruction set with one and three threads, each operand ending at a page that
  // faults. Every kernel must be a fast one, and one must have `kernel` in its name. An element may
  // be off by 1e-5 of the sum of its own size and `floor`.
  void ExpectMatches(const std::vector<ValueId>& outputs, std::string_view kernel, float floor = 1);

  // What `ExpectMatches` runs on. Tests of integer and 16-bit kernels set `AvailableLevels()`.
  std::vector<const Microkernels*> isas = AvailableIsas();
  ExecutionOptions options;
  // How far an 8-bit output may be off.
  int steps = 0;
  Graph graph;
  GraphWriter writer{graph};

 private:
  uint64_t state_;
  std::vector<Tensor> inputs_;
};

// Calls `test` with `count` differently seeded trials, and stops at the first that fails.
void Sweep(int count, void (*test)(Trial& trial));

}  // namespace sennit::cpu

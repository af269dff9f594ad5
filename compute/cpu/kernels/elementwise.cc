// Element-wise operators on floats.
#include "graph/ops/elementwise.h"

#include <algorithm>
#include <functional>

#include "compute/cpu/kernels/factories.h"
#include "compute/cpu/kernels/strided_loop.h"
#include "compute/cpu/work.h"
#include "graph/ops/axes.h"

namespace sennit::cpu {
namespace {

// Applies a function to runs of the input, each a whole number of units long.
class MapKernel final : public IsaKernel {
 public:
  using Function = std::function<void(const float* input, size_t count, float* output)>;

  MapKernel(const Microkernels& isa, std::string_view method, const Shape& shape, size_t unit,
            Function function)
      : IsaKernel(isa, method),
        count_(ElementCount(shape)),
        unit_(unit),
        function_(std::move(function)) {
    traits_.in_place_inputs = {0};
  }

  absl::Status Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, DivideUp(count_, unit_), unit_, [&](Range units) {
      const size_t begin = units.begin * unit_;
      function_(args.input<float>(0) + begin, std::min(units.end * unit_, count_) - begin,
                args.output<float>() + begin);
    });
    return absl::OkStatus();
  }

 private:
  size_t count_;
  size_t unit_;
  Function function_;
};

// The microkernel takes the two innermost axes. Tasks cut through rows as well as between them.
class BinaryKernel final : public IsaKernel {
 public:
  BinaryKernel(const KernelRequest& request, const Microkernels& isa,
               ops::Binary::Function function)
      : IsaKernel(isa, "binary"),
        function_(function),
        count_(ElementCount(request.output_shape())),
        outer_(
            StridedLoop::Broadcasting(request.output_shape(), request.shape(0), request.shape(1))),
        columns_(outer_.TakeInnermost()),
        rows_(outer_.TakeInnermost()) {
    for (const size_t input : {0, 1}) {
      if (request.shape(input) == request.output_shape()) traits_.in_place_inputs.push_back(input);
    }
  }

  absl::Status Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, count_, 1, [&](Range elements) {
      while (elements.size() > 0) elements.begin += ComputeSome(args, elements);
    });
    return absl::OkStatus();
  }

 private:
  // Computes the largest rectangle at the start of `elements`, and returns its size.
  size_t ComputeSome(const KernelArgs& args, Range elements) const {
    const size_t column = elements.begin % columns_.extent;
    const size_t row = elements.begin / columns_.extent % rows_.extent;
    const StridedLoop::Offsets matrix = outer_.At(elements.begin / columns_.extent / rows_.extent);
    const size_t columns = std::min(columns_.extent - column, elements.size());
    const size_t rows =
        columns < columns_.extent ? 1 : std::min(rows_.extent - row, elements.size() / columns);
    const auto operand = [&](size_t i) -> BinaryOperand {
      return {.data = args.input<float>(i) + matrix[i] + (row * rows_.strides[i]) +
                      (column * columns_.strides[i]),
              .row_stride = rows_.strides[i],
              .repeats = columns_.strides[i] == 0};
    };
    isa_.binary(function_, operand(0), operand(1), rows, columns,
                args.output<float>() + elements.begin);
    return rows * columns;
  }

  ops::Binary::Function function_;
  size_t count_;
  StridedLoop outer_;
  StridedLoop::Axis columns_;
  StridedLoop::Axis rows_;
};

template <typename T>
bool IsOneOf(T value, std::initializer_list<T> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

}  // namespace

MaybeKernel CreateActivation(const KernelRequest& request, const Microkernels& isa) {
  const std::optional<ops::Activation> activation = ops::AsActivation(request.graph, request.node);
  if (!activation || request.type(0) != DataType::kFloat32) return nullptr;
  return std::make_unique<MapKernel>(
      isa, "activation", request.shape(0), isa.lanes,
      [&isa, activation = *activation](const float* input, size_t count, float* output) {
        isa.activate(activation, input, count, output);
      });
}

MaybeKernel CreateUnary(const KernelRequest& request, const Microkernels& isa) {
  using enum ops::Unary::Function;
  const ops::Unary::Function function = request.node.as<ops::Unary>()->function;
  if (request.type(0) != DataType::kFloat32 ||
      !IsOneOf(function, {kAbs, kNeg, kReciprocal, kSqrt, kExp, kErf})) {
    return nullptr;
  }
  return std::make_unique<MapKernel>(isa, "unary", request.shape(0), isa.lanes,
                                     std::bind_front(isa.unary, function));
}

MaybeKernel CreateBinary(const KernelRequest& request, const Microkernels& isa) {
  using enum ops::Binary::Function;
  const ops::Binary::Function function = request.node.as<ops::Binary>()->function;
  if (request.type(0) != DataType::kFloat32 || request.inputs.size() != 2 ||
      !IsOneOf(function, {kAdd, kSub, kMul, kDiv, kPRelu})) {
    return nullptr;
  }
  return std::make_unique<BinaryKernel>(request, isa, function);
}

}  // namespace sennit::cpu

#include "compute/opencl/product/operands.h"

#include <limits>

namespace sennit::opencl {
namespace {

// See rearrange.cl.
struct Rearrangement {
  int64_t count() const { return matrices * taps * channels * row_length; }

  int64_t matrices = 1;
  int64_t taps = 1;
  int64_t channels;
  int64_t columns;
  int64_t row_length = columns;
  int64_t channel_stride;
  int64_t column_stride;
  float scale = 1;
};

DeviceFloats InputFloats(const KernelRequest& request, size_t input) {
  return {Input{input}, request.type(input)};
}

DeviceFloats Rearrange(KernelBuilder& builder, const DeviceFloats& from, DataType type,
                       const Rearrangement& how) {
  if (how.count() == 0) return {.type = type};
  DeviceFloats to = AddScratchFloats(builder, how.count(), type);
  ProgramSpec program{"product/rearrange.cl"};
  program.Define("FROM", from.type).Define("TO", type);
  builder.LaunchEach(
      program, "rearrange", how.count(),
      {from.memory, to.memory, how.count(), how.taps, how.channels, how.columns, how.row_length,
       how.taps * how.channels * how.columns, how.channel_stride, how.column_stride, how.scale});
  return to;
}

template <typename Element>
void PackRows(const ProductProblem& problem, const Tensor& weights, std::span<std::byte> packed) {
  const Element* from = weights.elements<Element>().data();
  auto* row = reinterpret_cast<Element*>(packed.data());
  for (int64_t matrix = 0; matrix < problem.weight_matrices; ++matrix) {
    for (int64_t k = 0; k < problem.depth(); ++k, row += PaddedColumns(problem.columns)) {
      const int64_t first =
          problem.WeightIndex(matrix, k / problem.channels, k % problem.channels, 0);
      for (int64_t column = 0; column < problem.columns; ++column) {
        row[column] = from[first + (column * problem.weight_column_stride)];
      }
    }
  }
}

}  // namespace

void ProductTail::AppendTo(ProgramSpec& program, std::vector<Argument>& arguments) const {
  program.Define("Y", y.type).Define("BIAS", bias.type).Define("RESIDUAL", residual.type);
  const ops::Activation defined = DefineActivation(program, activation);
  arguments.insert(arguments.end(),
                   {bias.memory, residual.memory, y.memory, scale, defined.alpha, defined.beta});
}

bool CheckIndexable(KernelBuilder& builder, int64_t count) {
  // Leaves room for the work-items that round a launch up.
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max() - (1 << 20);
  if (count <= kMost) return true;
  builder.Fail(Error(absl::StatusCode::kResourceExhausted,
                     "a product needs %d elements of working memory, and at most %d are allowed",
                     count, kMost));
  return false;
}

DeviceFloats AddScratchFloats(KernelBuilder& builder, int64_t count, DataType type) {
  CheckIndexable(builder, count);
  return {builder.AddScratch(count * ElementSize(type)), type};
}

DeviceFloats PrepareA(KernelBuilder& builder, const KernelRequest& request,
                      const ProductProblem& problem) {
  if (!problem.transpose_a) return InputFloats(request, 0);
  return Rearrange(builder, InputFloats(request, 0), request.type(0),
                   {.channels = problem.rows(),
                    .columns = problem.depth(),
                    .channel_stride = 1,
                    .column_stride = problem.rows()});
}

DeviceFloats PrepareB(KernelBuilder& builder, const KernelRequest& request,
                      const ProductProblem& problem) {
  const DataType type = request.type(1);
  const Rearrangement how{.matrices = problem.weight_matrices,
                          .taps = problem.taps(),
                          .channels = problem.channels,
                          .columns = problem.columns,
                          .row_length = PaddedColumns(problem.columns),
                          .channel_stride = problem.weight_channel_stride,
                          .column_stride = problem.weight_column_stride};
  if (how.count() == 0 || !CheckIndexable(builder, how.count())) return {.type = type};
  const Tensor weights = request.weight(1);
  if (!weights) {
    const bool is_laid_out = how.column_stride == 1 && how.columns == how.row_length;
    return is_laid_out ? InputFloats(request, 1)
                       : Rearrange(builder, InputFloats(request, 1), type, how);
  }
  const std::string format =
      absl::StrFormat("product rows %dx%dx%dx%d by %d,%d", how.matrices, how.taps, how.channels,
                      how.columns, how.channel_stride, how.column_stride);
  const auto pack = [&](std::span<std::byte> packed) {
    (type == DataType::kFloat16 ? PackRows<Float16> : PackRows<float>)(problem, weights, packed);
  };
  return {builder.Pack({weights}, format, how.count() * ElementSize(type), pack), type};
}

ProductTail PrepareTail(KernelBuilder& builder, const KernelRequest& request,
                        const ProductProblem& problem) {
  // An omitted operand has the output's type, so that it needs no program of its own.
  const DeviceFloats none{.type = request.outputs[0].type};
  ProductTail tail{{Output{}, none.type}, none, none, problem.alpha, problem.activation};
  if (problem.bias) tail.bias = InputFloats(request, *problem.bias);
  if (problem.residual) {
    tail.residual = InputFloats(request, *problem.residual);
    if (tail.residual.type == tail.y.type) builder.AllowInPlace(*problem.residual);
  }
  if (problem.addend) {
    tail.residual = Rearrange(builder, InputFloats(request, 2), DataType::kFloat32,
                              {.channels = problem.rows(),
                               .columns = problem.columns,
                               .channel_stride = problem.addend->row_stride,
                               .column_stride = problem.addend->column_stride,
                               .scale = problem.addend->scale});
  }
  return tail;
}

}  // namespace sennit::opencl

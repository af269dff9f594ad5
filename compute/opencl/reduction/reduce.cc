// Reductions over any axes, ArgMax and ArgMin.
#include <algorithm>

#include "compute/opencl/lanes.h"
#include "compute/opencl/reduction/kernels.h"
#include "compute/opencl/reduction/lines.h"
#include "graph/ops/axes.h"

namespace sennit::opencl::reduction {
namespace {

using Reducer = ops::Reduce::Function;

struct ReduceProblem {
  Reducer function;
  // The tensor around each run of reduced axes, once the runs before it are gone. Never empty.
  std::vector<LineShape> runs;
  // Set if the result is the place of the greatest or least element.
  const ops::ArgExtreme* ranking = nullptr;
};

std::vector<LineShape> ReducedRuns(Shape shape, const std::vector<bool>& reduced) {
  std::vector<LineShape> runs;
  for (size_t begin = 0; begin < shape.size(); ++begin) {
    if (!reduced[begin] || shape[begin] == 1) continue;
    size_t end = begin;
    while (end < shape.size() && (reduced[end] || shape[end] == 1)) ++end;
    runs.push_back(LineShape::Around(shape, begin, end));
    std::fill(shape.begin() + begin, shape.begin() + end, 1);
  }
  if (runs.empty()) runs.push_back({1, 1, ElementCount(shape)});
  return runs;
}

ProgramSpec FloatProgram(Reducer function, int64_t width, DataType from, DataType to) {
  ProgramSpec program = LaneProgram({"reduction/functions.cl", "reduction/reduce_floats.cl",
                                     "reduction/lines.cl", "reduction/reduce.cl"},
                                    width, from, to);
  program.Define("EXPONENTIAL", function == Reducer::kLogSumExp ? 1 : 0);
  return program;
}

// `stated` is the type of the node's input.
ProgramSpec IntegerProgram(const ReduceProblem& problem, DataType stated, DataType from,
                           DataType to) {
  ProgramSpec program = LaneProgram({"reduction/functions.cl", "reduction/reduce_integers.cl",
                                     "reduction/lines.cl", "reduction/reduce.cl"},
                                    1, from, to);
  program.Define("RANKS", problem.ranking != nullptr ? 1 : 0);
  program.Define("FLOATS", kFloatTypes.contains(from) ? 1 : 0);
  if (problem.ranking != nullptr) {
    program.Define("LAST_WINS", problem.ranking->select_last_index ? 1 : 0);
  }
  const size_t bits = 8 * ElementSize(stated);
  const bool is_signed = kSignedTypes.contains(stated);
  const int64_t highest = stated == DataType::kBool ? 1 : ~uint64_t{0} >> (64 - bits + is_signed);
  program.Define("HIGHEST", absl::StrFormat("%dL", highest));
  program.Define("LOWEST", is_signed ? "~HIGHEST" : "0");
  return program;
}

// Each run of axes takes a pass, and another for as long as its lines were cut into chunks.
void BuildReduce(KernelBuilder& builder, const KernelRequest& request, const ReduceProblem& problem,
                 Spread spread, const DeviceInfo& device) {
  const int64_t results = ElementCount(request.output_shape());
  if (results == 0) return;
  const int64_t terms = ElementCount(request.shape(0)) / results;
  const bool in_floats = kFloatTypes.contains(request.outputs[0].type);
  const DataType partial = in_floats ? DataType::kFloat32 : DataType::kInt64;
  const auto step = [&](bool applies) {
    return static_cast<int>(applies ? problem.function : Reducer::kSum);
  };
  Argument source = Input{0};
  DataType from = request.type(0);
  bool is_first = true;
  for (const LineShape& run : problem.runs) {
    LineShape shape = run;
    do {
      const int64_t width = in_floats ? shape.widest() : 1;
      const Lines lines(shape, width, spread, device);
      shape.extent = lines.chunks();
      const bool is_last = shape.extent == 1 && &run == &problem.runs.back();
      const DataType to = is_last ? request.outputs[0].type : partial;
      const size_t bytes = shape.outer * shape.extent * shape.inner * ElementSize(to);
      Argument target = SharedBuffer();
      if (bytes > 0) target = is_last ? Argument(Output{}) : Argument(builder.AddScratch(bytes));
      lines.Launch(builder,
                   in_floats ? FloatProgram(problem.function, width, from, to)
                             : IntegerProgram(problem, request.type(0), from, to),
                   "reduce", {source, target, step(true), step(is_first), step(is_last), terms});
      source = target;
      from = to;
      is_first = false;
    } while (shape.extent > 1);
  }
}

void ProposePasses(std::string_view name, const KernelRequest& request,
                   const ReduceProblem& problem, const DeviceInfo& device, Candidates& candidates) {
  ProposeSpreads(name, problem.runs[0], device, candidates,
                 [&request, &device, problem](KernelBuilder& builder, Spread spread) {
                   BuildReduce(builder, request, problem, spread, device);
                 });
}

}  // namespace

void ProposeReduce(const KernelRequest& request, ops::Reduce::Function function,
                   const std::vector<bool>& reduced, const DeviceInfo& device,
                   Candidates& candidates) {
  ProposePasses("reduce", request, {function, ReducedRuns(request.shape(0), reduced)}, device,
                candidates);
}

void ProposeArgExtreme(const KernelRequest& request, const DeviceInfo& device,
                       Candidates& candidates) {
  const auto* op = request.node.as<ops::ArgExtreme>();
  const Shape shape = request.shape(0);
  const size_t axis = ops::AxisIndex(op->axis, shape.size());
  const Reducer function = op->largest ? Reducer::kMax : Reducer::kMin;
  ProposePasses("rank", request, {function, {LineShape::Around(shape, axis, axis + 1)}, op}, device,
                candidates);
}

}  // namespace sennit::opencl::reduction

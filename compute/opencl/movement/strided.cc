// Operators whose output is a strided view: Transpose, DepthToSpace, SpaceToDepth, Slice, Expand
// and Tile of their input, and ConstantOfShape and Range of a table.
#include <algorithm>
#include <bit>

#include "compute/lowering/block_shuffle.h"
#include "compute/lowering/channels_last.h"
#include "compute/opencl/movement/movers.h"
#include "compute/reference/indexing.h"
#include "compute/reference/reference_backend.h"
#include "graph/ops/generator.h"
#include "graph/ops/movement.h"

namespace sennit::opencl {
namespace {

constexpr int64_t kTransposeTile = 32;

Candidate StridedCopy(const KernelRequest& request, const Shape& shape, const Shape& strides,
                      int64_t first = 0) {
  return {"strided copy", [=, size = ElementSize(request.type(0))](KernelBuilder& builder) {
            LaunchStridedCopy(builder, Walk(shape, {strides}), size, Input{0}, first);
          }};
}

// Matrices whose rows are adjacent in the output and whose columns are in the input. The operands
// are the input and the output.
struct TransposedMatrices {
  Walk stack;
  Walk::Axis rows = stack.TakeAdjacent(1);
  Walk::Axis columns = stack.TakeAdjacent(0);
};

void LaunchTranspose(KernelBuilder& builder, TransposedMatrices matrices, size_t element_size,
                     size_t lines) {
  auto& [tiles, rows, columns] = matrices;
  for (const Walk::Axis& axis : {rows, columns}) {
    tiles.AppendApart({DivideUp(axis.extent, kTransposeTile),
                       {axis.strides[0] * kTransposeTile, axis.strides[1] * kTransposeTile}});
  }
  ProgramSpec program = tiles.Program("movement/transpose.cl");
  program.Define("UNIT", BitsType(element_size))
      .Define("TILE", kTransposeTile)
      .Define("LINES", static_cast<int64_t>(lines));
  builder.Launch(program, "transpose", {static_cast<size_t>(tiles.count())},
                 {kTransposeTile, lines},
                 {Output{}, tiles.Extents(), tiles.Strides(1), Input{0}, tiles.Strides(0),
                  rows.extent, rows.strides[0], columns.extent, columns.strides[1]});
}

// `input` is a shape under which input 0 may be seen.
void ProposePermutation(const KernelRequest& request, const DeviceInfo& device, const Shape& input,
                        const Ints& permutation, Candidates& candidates) {
  // Of a thinner matrix most of a tile is empty, and the cache merges a plain copy's loads.
  constexpr int64_t kLeastSide = 12;
  constexpr size_t kMostLines = 4;
  const Shape shape = Permute(input, permutation);
  const Shape strides = Permute(reference::Strides(input), permutation);
  const TransposedMatrices matrices{Walk(shape, {strides, reference::Strides(shape)})};
  const size_t lines = std::bit_floor(std::min(kMostLines, device.largest_group / kTransposeTile));
  if (lines > 0 && std::min(matrices.rows.extent, matrices.columns.extent) >= kLeastSide) {
    candidates.push_back(
        {"tiled transpose", [=, size = ElementSize(request.type(0))](KernelBuilder& builder) {
           LaunchTranspose(builder, matrices, size, lines);
         }});
  }
  candidates.push_back(StridedCopy(request, shape, strides));
}

// `table` is repeated to fill the output.
void LaunchFill(KernelBuilder& builder, const KernelRequest& request, const Tensor& table) {
  const int64_t length = table.element_count();
  const Walk walk({ElementCount(request.output_shape()) / length, length}, {Shape{0, 1}});
  LaunchStridedCopy(builder, walk, ElementSize(table.type()), builder.Upload(table.bytes()));
}

}  // namespace

void LaunchWriteEach(KernelBuilder& builder, std::string_view file, std::string_view function,
                     const Walk& walk, size_t unit_size, std::vector<Argument> arguments) {
  constexpr size_t kLargestBatch = 4;
  const auto batch = static_cast<int64_t>(std::min(kLargestBatch, kWidestAccess / unit_size));
  ProgramSpec program = walk.Program(file);
  program.Define("UNIT", BitsType(unit_size)).Define("BATCH", batch);
  arguments.insert(arguments.begin(), {Output{}, walk.count(), walk.Extents()});
  builder.LaunchEach(program, function, DivideUp(walk.count(), batch), std::move(arguments));
}

void LaunchStridedCopy(KernelBuilder& builder, Walk walk, size_t element_size, Argument source,
                       int64_t first) {
  const int64_t unit = walk.Widen(element_size, first);
  LaunchWriteEach(builder, "movement/strided.cl", "copy", walk, unit * element_size,
                  {std::move(source), first / unit, walk.Strides(0)});
}

void ProposeTranspose(const KernelRequest& request, const DeviceInfo& device,
                      Candidates& candidates) {
  const Shape shape = request.shape(0);
  ProposePermutation(request, device, shape,
                     request.node.as<ops::Transpose>()->Permutation(shape.size()), candidates);
}

void ProposeBlockShuffle(const KernelRequest& request, const DeviceInfo& device,
                         Candidates& candidates) {
  const auto [shape, permutation] =
      AsTranspose(*request.node.as<ops::BlockShuffle>(), request.shape(0));
  ProposePermutation(request, device, shape, permutation, candidates);
}

void ProposeSlice(const KernelRequest& request, const DeviceInfo& /*device*/,
                  Candidates& candidates) {
  using enum ops::Slice::Input;
  const std::vector<ops::Slice::Range> ranges = ops::Slice::Ranges(
      request.shape(kInput), DecidingInts(request, kStarts), DecidingInts(request, kEnds),
      DecidingInts(request, kAxes), DecidingInts(request, kSteps));
  Shape strides = reference::Strides(request.shape(kInput));
  int64_t first = 0;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    first += ranges[axis].start * strides[axis];
    // A step that is never taken may be of any size.
    if (ranges[axis].count > 1) strides[axis] *= ranges[axis].step;
  }
  candidates.push_back(StridedCopy(request, request.output_shape(), strides, first));
}

void ProposeExpand(const KernelRequest& request, const DeviceInfo& /*device*/,
                   Candidates& candidates) {
  const Shape shape = request.output_shape();
  candidates.push_back(StridedCopy(request, shape, BroadcastSteps(request.shape(0), shape.size())));
}

// Each axis becomes two: the repeats, and the input's.
void ProposeTile(const KernelRequest& request, const DeviceInfo& /*device*/,
                 Candidates& candidates) {
  const Shape input = request.shape(0);
  const Shape output = request.output_shape();
  const Shape dense = reference::Strides(input);
  Shape shape;
  Shape strides;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    shape.insert(shape.end(), {output[axis] / input[axis], input[axis]});
    strides.insert(strides.end(), {0, dense[axis]});
  }
  candidates.push_back(StridedCopy(request, shape, strides));
}

void ProposeFill(const KernelRequest& request, const DeviceInfo& /*device*/,
                 Candidates& candidates) {
  candidates.push_back({"fill", [&request](KernelBuilder& builder) {
                          LaunchFill(builder, request,
                                     request.node.as<ops::ConstantOfShape>()->value);
                        }});
}

// All its inputs decide the shape, so the plan knows them.
void ProposeRange(const KernelRequest& request, const DeviceInfo& /*device*/,
                  Candidates& candidates) {
  const auto build = [&request](KernelBuilder& builder) {
    std::vector<Tensor> operands;
    for (const TensorInfo* input : request.inputs) operands.push_back(input->constant);
    const absl::StatusOr<std::vector<Tensor>> range = reference::Evaluate(request.node, operands);
    if (!range.ok()) return builder.Fail(range.status());
    LaunchFill(builder, request, range->front());
  };
  candidates.push_back({"fill", build});
}

}  // namespace sennit::opencl

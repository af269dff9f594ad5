// Concat and Split, where the planner cannot make them views.
#include <bit>

#include "compute/opencl/movement/movers.h"
#include "graph/ops/axes.h"
#include "graph/ops/movement.h"

namespace sennit::opencl {
namespace {

struct RowPiece {
  Operand part;
  // Of each row.
  int64_t bytes;
};

// The whole is input 0 or output 0, and the parts are the other side's.
void LaunchPieces(KernelBuilder& builder, const KernelRequest& request, bool join, int64_t axis) {
  constexpr size_t kPartsPerLaunch = 8;
  const Shape whole = join ? request.output_shape() : request.shape(0);
  const int64_t rows = ElementCount(std::span(whole).first(ops::AxisIndex(axis, whole.size())));
  const auto row_bytes = [&](const Shape& shape) -> int64_t {
    return ElementCount(shape) / rows * ElementSize(request.type(0));
  };

  std::vector<RowPiece> pieces;
  uint64_t multiples = kWidestAccess;
  for (size_t i = 0; i < (join ? request.inputs.size() : request.outputs.size()); ++i) {
    const RowPiece piece = join ? RowPiece{Input{i}, row_bytes(request.shape(i))}
                                : RowPiece{Output{i}, row_bytes(request.output_shape(i))};
    if (piece.bytes > 0) pieces.push_back(piece);
    multiples |= piece.bytes;
  }
  const int64_t unit = int64_t{1} << std::countr_zero(multiples);

  std::array<cl_int, kPartsPerLaunch + 1> bounds{};
  for (size_t first = 0; first < pieces.size(); first += kPartsPerLaunch) {
    std::vector<Argument> parts(kPartsPerLaunch, SharedBuffer());
    bounds[0] = bounds.back();
    for (size_t i = 0; i < kPartsPerLaunch; ++i) {
      bounds[i + 1] = bounds[i];
      if (first + i >= pieces.size()) continue;
      parts[i] = pieces[first + i].part;
      bounds[i + 1] += pieces[first + i].bytes / unit;
    }
    Walk walk(0);
    walk.AppendApart({rows});
    walk.AppendApart({bounds.back() - bounds[0]});
    ProgramSpec program = walk.Program("movement/pieces.cl");
    program.Define("UNIT", BitsType(unit));
    parts.insert(parts.begin(),
                 {join ? Operand(Output{}) : Operand(Input{0}), walk.count(), walk.Extents(),
                  row_bytes(whole) / unit, Argument::Bits(bounds), join});
    builder.LaunchEach(program, "move_pieces", walk.count(), std::move(parts));
  }
}

}  // namespace

void ProposeConcat(const KernelRequest& request, const DeviceInfo& /*device*/,
                   Candidates& candidates) {
  candidates.push_back({"concat", [&request](KernelBuilder& builder) {
                          LaunchPieces(builder, request, true,
                                       request.node.as<ops::Concat>()->axis);
                        }});
}

void ProposeSplit(const KernelRequest& request, const DeviceInfo& /*device*/,
                  Candidates& candidates) {
  candidates.push_back({"split", [&request](KernelBuilder& builder) {
                          LaunchPieces(builder, request, false,
                                       request.node.as<ops::Split>()->axis);
                        }});
}

}  // namespace sennit::opencl

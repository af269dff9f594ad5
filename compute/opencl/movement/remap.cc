// Pad, nearest-neighbour Resize and Trilu.
#include "compute/opencl/movement/movers.h"
#include "compute/reference/indexing.h"
#include "compute/reference/padding.h"
#include "graph/ops/arrangement.h"

namespace sennit::opencl {
namespace {

void LaunchRemap(KernelBuilder& builder, const KernelRequest& request,
                 const std::vector<Ints>& sources) {
  const Shape shape = request.output_shape();
  const Shape strides = reference::Strides(request.shape(0));
  // In place of a stride, operand 1 has where an axis's table starts, counting from 1.
  Walk walk(2);
  std::vector<cl_int> tables;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (sources[axis].empty()) {
      walk.Append({shape[axis], {strides[axis], 0}});
      continue;
    }
    walk.AppendApart({shape[axis], {strides[axis], std::ssize(tables) + 1}});
    tables.insert(tables.end(), sources[axis].begin(), sources[axis].end());
  }
  const size_t size = ElementSize(request.type(0));
  if (tables.empty()) return LaunchStridedCopy(builder, walk, size, Input{0});

  const int64_t unit = walk.Widen(size);
  const bool has_constant = request.node.as<ops::Pad>() != nullptr && request.has(ops::Pad::kValue);
  LaunchWriteEach(
      builder, "movement/remap.cl", "remap", walk, unit * size,
      {Input{0}, walk.Strides(0), builder.Upload(std::as_bytes(std::span(tables))), walk.Strides(1),
       has_constant ? Argument(Input{ops::Pad::kValue}) : SharedBuffer(), has_constant ? size : 0});
}

}  // namespace

Candidate Remap(const KernelRequest& request, std::vector<Ints> sources) {
  return {"remap", [&request, sources = std::move(sources)](KernelBuilder& builder) {
            LaunchRemap(builder, request, sources);
          }};
}

void ProposePad(const KernelRequest& request, const DeviceInfo& /*device*/,
                Candidates& candidates) {
  using enum ops::Pad::Input;
  const Shape shape = request.shape(kInput);
  const Ints pads = ops::Pad::PadsOfAllAxes(shape.size(), DecidingInts(request, kPads),
                                            DecidingInts(request, kAxes));
  std::vector<Ints> sources = reference::PadSources(request.node.as<ops::Pad>()->mode, shape, pads);
  candidates.push_back(Remap(request, std::move(sources)));
}

void ProposeTrilu(const KernelRequest& request, const DeviceInfo& /*device*/,
                  Candidates& candidates) {
  const auto build = [&request](KernelBuilder& builder) {
    const Shape shape = request.shape(0);
    Walk walk(0);
    walk.AppendApart({ElementCount(std::span(shape).first(shape.size() - 2))});
    for (const int64_t extent : std::span(shape).last(2)) walk.AppendApart({extent});
    LaunchWriteEach(builder, "movement/remap.cl", "triangle", walk, ElementSize(request.type(0)),
                    {Input{0}, Input{1}, request.has(1), request.node.as<ops::Trilu>()->upper});
  };
  candidates.push_back({"triangle", build});
}

}  // namespace sennit::opencl

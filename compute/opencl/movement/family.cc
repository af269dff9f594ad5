#include <algorithm>

#include "compute/opencl/families.h"
#include "compute/opencl/movement/movers.h"
#include "graph/ops/resize.h"
#include "graph/ops/scatter_gather.h"

namespace sennit::opencl {
namespace {

// Each axis becomes two of a walk's.
bool TilesFewAxes(const Graph& graph, const Node& node) {
  const std::optional<Dims>& dims = graph.info(node.inputs[0]).dims;
  return dims && 2 * dims->size() <= kMaxRank;
}

// Updates that combine would need atomic operations of every type.
template <typename Scatter>
bool OnlyOverwrites(const Graph& /*graph*/, const Node& node) {
  return node.as<Scatter>()->reduction == ops::ScatterReduction::kNone;
}

// A crop's taps depend on the region, which is known only at run time.
bool HasPlannedTaps(const Graph& graph, const Node& node) {
  const auto& op = *node.as<ops::Resize>();
  return op.coordinates != ops::Resize::Coordinates::kCropAndResize &&
         (op.mode == ops::Resize::Mode::kNearest ||
          kFloatTypes.contains(graph.info(node.inputs[0]).type));
}

bool HasConstantAxis(const Graph& graph, const Node& node) {
  return static_cast<bool>(graph.info(node.inputs[1]).constant);
}

struct MoverEntry {
  std::string_view op_type;
  Mover* propose;
  // Null: every node.
  bool (*supports)(const Graph& graph, const Node& node) = nullptr;
};

constexpr auto kMovers = std::to_array<MoverEntry>({
    {"Transpose", ProposeTranspose},
    {"DepthToSpace", ProposeBlockShuffle},
    {"SpaceToDepth", ProposeBlockShuffle},
    {"Slice", ProposeSlice},
    {"Expand", ProposeExpand},
    {"Tile", ProposeTile, TilesFewAxes},
    {"ConstantOfShape", ProposeFill},
    {"Range", ProposeRange},
    {"Concat", ProposeConcat},
    {"Split", ProposeSplit},
    {"Gather", ProposeGather},
    {"GatherElements", ProposeGatherElements},
    {"GatherND", ProposeGatherNd},
    {"ScatterElements", ProposeScatterElements, OnlyOverwrites<ops::ScatterElements>},
    {"ScatterND", ProposeScatterNd, OnlyOverwrites<ops::ScatterNd>},
    {"Pad", ProposePad},
    {"Trilu", ProposeTrilu},
    {"Resize", ProposeResize, HasPlannedTaps},
    {"CumSum", ProposeCumulative, HasConstantAxis},
    {"CumProd", ProposeCumulative, HasConstantAxis},
});

const MoverEntry* FindMover(const Node& node) {
  const auto found = std::ranges::find(kMovers, node.op_type(), &MoverEntry::op_type);
  return found == kMovers.end() ? nullptr : &*found;
}

bool SupportsMovement(const Graph& graph, const Node& node) {
  const MoverEntry* mover = FindMover(node);
  return mover != nullptr && (mover->supports == nullptr || mover->supports(graph, node));
}

void ProposeMovement(const KernelRequest& request, const DeviceInfo& device,
                     Candidates& candidates) {
  if (const MoverEntry* mover = FindMover(request.node))
    mover->propose(request, device, candidates);
}

}  // namespace

const Family kMovementFamily = {SupportsMovement, ProposeMovement};

}  // namespace sennit::opencl

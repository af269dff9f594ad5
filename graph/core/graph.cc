#include "graph/core/graph.h"

#include "absl/strings/str_join.h"

namespace sennit {

std::vector<const TensorInfo*> Graph::InputInfos(const Node& node) const {
  std::vector<const TensorInfo*> infos;
  infos.reserve(node.inputs.size());
  for (const ValueId input : node.inputs)
    infos.push_back(input == kNoValue ? nullptr : &info(input));
  return infos;
}

std::string NodeName(const Node& node) { return absl::StrJoin(node.origin.names, "+"); }

std::string Describe(const Node& node) {
  return absl::StrFormat("node '%s' (%s)", NodeName(node), node.op_type());
}

}  // namespace sennit

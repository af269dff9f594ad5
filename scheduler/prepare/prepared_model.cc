#include "scheduler/prepare/prepared_model.h"

#include "graph/onnx/import.h"

namespace sennit {
namespace {

absl::StatusOr<std::shared_ptr<Buffer>> MapOpenFile(const FileDescriptor& file) {
  return Buffer::MapFile(absl::StrFormat("/proc/self/fd/%d", file.get()));
}

}  // namespace

absl::StatusOr<Graph> PreparedModel::Import() const {
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> graph, MapOpenFile(graph_file));
  SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> weights, MapOpenFile(weights_file));
  const std::span<const std::byte> bytes = graph->bytes();
  return ImportOnnxWithWeights({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                               std::move(weights));
}

}  // namespace sennit

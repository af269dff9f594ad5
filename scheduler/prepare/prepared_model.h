// The result of the prepare step.
#pragma once

#include "graph/core/graph.h"
#include "scheduler/ipc/file_descriptor.h"

namespace sennit {

// The two files that `ExportOnnxFiles` writes. They are held open, and given to workers that way,
// so it does not matter whether the cache still has them.
struct PreparedModel {
  // Maps the weights and reads none. Every process gets the same node positions and value ids.
  absl::StatusOr<Graph> Import() const;

  FileDescriptor graph_file;
  FileDescriptor weights_file;
};

}  // namespace sennit

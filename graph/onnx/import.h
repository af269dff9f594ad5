// Reads ONNX models.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "graph/core/graph.h"
#include "graph/core/model_limits.h"

namespace sennit {

// The result is validated, has the newest opset's semantics and has its shapes inferred. External
// data is mapped, not read, and must lie inside the model's folder. A model with operators that
// Sennit lacks is refused with one message that lists them all.
absl::StatusOr<Graph> ImportOnnxFile(const std::filesystem::path& path,
                                     const ModelLimits& limits = {});
// The same for a serialised model. With no `folder`, external data is refused.
absl::StatusOr<Graph> ImportOnnx(std::string_view bytes, const std::filesystem::path& folder = {},
                                 const ModelLimits& limits = {});
// The same for the contents of the two files that `ExportOnnxFiles` wrote, with no limits.
absl::StatusOr<Graph> ImportOnnxWithWeights(std::string_view bytes,
                                            std::shared_ptr<Buffer> weights);

// Checks `limits` as importing would, and returns the files of the model and its external data.
absl::StatusOr<std::vector<std::filesystem::path>> CheckOnnxFile(const std::filesystem::path& path,
                                                                 const ModelLimits& limits);
// The files that hold a model's external data, each once.
absl::StatusOr<std::vector<std::filesystem::path>> ExternalDataFiles(
    const std::filesystem::path& model_path);

}  // namespace sennit

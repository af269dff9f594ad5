#include "graph/builder/saved_model.h"

#include "graph/core/status.h"
#include "graph/onnx/import.h"

namespace sennit::builder {

absl::StatusOr<SavedModel> MapSavedModel(const std::filesystem::path& path) {
  SavedModel model;
  SENNIT_ASSIGN_OR_RETURN(const auto files, ExternalDataFiles(path));
  SENNIT_ASSIGN_OR_RETURN(model.onnx, Buffer::MapFile(path));
  for (const std::filesystem::path& file : files) {
    const std::string location = file.lexically_relative(path.parent_path()).lexically_normal();
    SENNIT_ASSIGN_OR_RETURN(model.external_data[location], Buffer::MapFile(file));
  }
  return model;
}

}  // namespace sennit::builder

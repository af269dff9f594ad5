#include "graph/onnx/external_data.h"

#include <algorithm>
#include <system_error>

#include "graph/core/status.h"

namespace sennit::onnx {
namespace {

// Empty if the path leads nowhere.
std::filesystem::path RealPath(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::canonical(path, error);
}

bool IsWithin(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

}  // namespace

ExternalData ExternalData::Beside(const std::filesystem::path& model_path) {
  ExternalData data(model_path.has_parent_path() ? model_path.parent_path() : ".");
  data.store_ = RealPath(model_path).parent_path();
  return data;
}

ExternalData ExternalData::InOneFile(std::shared_ptr<Buffer> file) {
  ExternalData data;
  data.only_file_ = std::move(file);
  return data;
}

absl::StatusOr<std::filesystem::path> ExternalData::Find(const std::string& location) const {
  if (folder_.empty()) {
    return Invalid("external data '%s' needs a model that is read from a folder", location);
  }
  if (location.empty() || location.find('\0') != std::string::npos) {
    return Invalid("external data has no valid location");
  }
  const auto outside = [&] {
    return Invalid("external data '%s' is outside the model's folder", location);
  };
  // Refused before the file system is asked, so the answer does not tell what exists elsewhere.
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") return outside();

  std::filesystem::path path = folder_ / relative;
  const std::filesystem::path target = RealPath(path);
  if (target.empty()) {
    return Error(absl::StatusCode::kNotFound, "external data '%s' is not in the model's folder",
                 location);
  }
  const std::filesystem::path folder = RealPath(folder_);
  const bool is_link_to_store = (target.parent_path() == store_ || target == store_ / relative) &&
                                IsWithin(RealPath(path.parent_path()), folder);
  if (!IsWithin(target, folder) && !is_link_to_store) return outside();
  return path;
}

absl::StatusOr<std::shared_ptr<Buffer>> ExternalData::Map(const std::string& location) {
  if (only_file_ != nullptr) return only_file_;
  SENNIT_ASSIGN_OR_RETURN(const std::filesystem::path path, Find(location));
  std::shared_ptr<Buffer>& file = mapped_[path];
  if (file == nullptr) {
    SENNIT_ASSIGN_OR_RETURN(file, Buffer::MapFile(path));
  }
  return file;
}

}  // namespace sennit::onnx

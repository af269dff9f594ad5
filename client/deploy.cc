// Uploading models.
#include <algorithm>
#include <utility>

#include "client/connection.h"
#include "graph/builder/network.h"
#include "graph/builder/saved_model.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;
constexpr const char* kModelPath = "model.onnx";

struct DeployedFile {
  std::string path;
  std::span<const std::byte> bytes;
};

absl::StatusOr<std::string> LabelsText(const std::vector<std::string>& labels) {
  std::string text;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i].find_first_of("\r\n") != std::string::npos) {
      return Invalid("label %d has a line break in it", i);
    }
    text.append(labels[i]).push_back('\n');
  }
  return text;
}

// False if the call ended before all was sent.
bool WriteFiles(std::string_view name, const std::vector<DeployedFile>& files,
                const Client::DeployOptions& options,
                grpc::ClientWriter<v1::DeployRequest>& writer) {
  uint64_t sent = 0;
  uint64_t total = 0;
  v1::DeployRequest request;
  request.mutable_manifest()->set_name(std::string(name));
  for (const DeployedFile& file : files) {
    v1::DeployRequest::File& entry = *request.mutable_manifest()->add_files();
    entry.set_path(file.path);
    entry.set_size(file.bytes.size());
    total += file.bytes.size();
  }
  if (!writer.Write(request)) return false;
  if (options.progress) options.progress(sent, total);
  for (const DeployedFile& file : files) {
    for (size_t offset = 0; offset < file.bytes.size(); offset += kChunkBytes) {
      request.set_data(&file.bytes[offset], std::min(kChunkBytes, file.bytes.size() - offset));
      if (!writer.Write(request)) return false;
      sent += request.data().size();
      if (options.progress) options.progress(sent, total);
    }
  }
  writer.WritesDone();
  return true;
}

// The first of `files` is the ONNX file.
absl::StatusOr<int64_t> UploadModel(v1::Management::Stub& stub, std::string_view name,
                                    std::vector<DeployedFile> files,
                                    const Client::DeployOptions& options, CallDeadline deadline) {
  std::string extended;
  if (options.image_input) {
    std::span<const std::byte>& onnx = files.front().bytes;
    SENNIT_ASSIGN_OR_RETURN(
        extended, WithImageInput({reinterpret_cast<const char*>(onnx.data()), onnx.size()},
                                 *options.image_input));
    onnx = std::as_bytes(std::span(extended));
  }
  SENNIT_ASSIGN_OR_RETURN(const std::string labels, LabelsText(options.labels));
  if (!labels.empty()) files.push_back({"labels.txt", std::as_bytes(std::span(labels))});

  grpc::ClientContext context;
  context.set_deadline(deadline.end());
  v1::DeployResponse response;
  const auto writer = stub.Deploy(&context, &response);
  const bool all_sent = WriteFiles(name, files, options, *writer);
  const absl::Status status = FromGrpc(writer->Finish());
  if (all_sent && (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status))) {
    return Error(status.code(),
                 "%s; the server may have stored the model, so list its models before trying again",
                 status.message());
  }
  SENNIT_RETURN_IF_ERROR(status);
  return response.version();
}

}  // namespace

absl::StatusOr<int64_t> Client::Deploy(std::string_view name, const builder::Network& network,
                                       const DeployOptions& options) const {
  SENNIT_ASSIGN_OR_RETURN(const std::string onnx, network.ToOnnx());
  return DeployBytes(name, onnx, options);
}

absl::StatusOr<int64_t> Client::DeployBytes(std::string_view name, std::string_view onnx,
                                            const DeployOptions& options) const {
  const CallDeadline deadline(options.deadline);
  SENNIT_RETURN_IF_ERROR(connection_->Reach(deadline));
  return UploadModel(connection_->management, name, {{kModelPath, std::as_bytes(std::span(onnx))}},
                     options, deadline);
}

absl::StatusOr<int64_t> Client::DeployFile(std::string_view name, const std::filesystem::path& file,
                                           const DeployOptions& options) const {
  const CallDeadline deadline(options.deadline);
  SENNIT_ASSIGN_OR_RETURN(const builder::SavedModel model, builder::MapSavedModel(file));
  std::vector<DeployedFile> files = {{kModelPath, model.onnx->bytes()}};
  for (const auto& [location, data] : model.external_data) {
    files.push_back({location, data->bytes()});
  }
  SENNIT_RETURN_IF_ERROR(connection_->Reach(deadline));
  return UploadModel(connection_->management, name, std::move(files), options, deadline);
}

}  // namespace sennit

// The commands that talk to a server.
#include <utility>

#include "client/client.h"
#include "graph/core/status.h"
#include "scheduler/partition/memory.h"
#include "server/cli/commands.h"
#include "server/cli/progress.h"
#include "server/cli/table.h"
#include "server/inference/classification.h"
#include "server/repository/layout.h"

namespace sennit::cli {
namespace {

void WarnOfDoubtfulLabels(const Client& client, const std::string& name) {
  const absl::StatusOr<Client::ModelDescription> model = client.DescribeModel(name);
  if (!model.ok()) return;
  if (const auto doubt = server::DoubtAboutLabels(model->labels.size(), model->outputs)) {
    absl::FPrintF(stderr, "sennit: warning: %s\n", *doubt);
  }
}

}  // namespace

absl::Status Deploy(const Client& client, const DeployOptions& options) {
  Client::DeployOptions deploy{.image_input = options.image_input};
  if (std::error_code error; std::filesystem::is_directory(options.file, error)) {
    return Invalid("%s is a folder; give the ONNX file in it", options.file.string());
  }
  if (!options.labels.empty()) {
    SENNIT_ASSIGN_OR_RETURN(deploy.labels, server::ReadLabels(options.labels));
    if (deploy.labels.empty()) return Invalid("%s holds no labels", options.labels.string());
  }
  Progress progress;
  deploy.progress = [&](uint64_t sent, uint64_t total) {
    progress.Show(sent == total ? "uploaded; the server is loading the model"
                                : absl::StrFormat("uploading: %d%% of %s", sent * 100 / total,
                                                  FormatBytes(total)));
  };
  SENNIT_ASSIGN_OR_RETURN(const int64_t version,
                          client.DeployFile(options.name, options.file, deploy));
  progress.Clear();
  WarnOfDoubtfulLabels(client, options.name);
  if (options.json) {
    PrintJson(JsonObject().Add("name", options.name).Add("version", version));
  } else {
    absl::PrintF("%s version %d is serving\n", options.name, version);
  }
  return absl::OkStatus();
}

absl::Status Infer(const Client& client, const InferOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const Client::ModelDescription model,
                          client.DescribeModel(options.model));
  Client::Request request{.model = options.model};
  SENNIT_ASSIGN_OR_RETURN(request.inputs, ReadInputs(model.inputs, options.inputs));
  SENNIT_ASSIGN_OR_RETURN(const Client::Response response, client.Infer(request));
  JsonObject report;
  SENNIT_RETURN_IF_ERROR(ShowOutputs(response.outputs, model.labels, options.outputs, report));
  if (options.outputs.json) PrintJson(report);
  return absl::OkStatus();
}

absl::Status ListModels(const Client& client, bool json) {
  SENNIT_ASSIGN_OR_RETURN(const auto models, client.ListModels());
  Listing listing{.columns = {"name", "version", "state", "reason"}};
  for (const Client::ModelStatus& model : models) {
    listing.records.push_back({model.name, model.version, model.state, model.reason});
  }
  json ? PrintAsJson(listing) : PrintAsTable(listing);
  return absl::OkStatus();
}

absl::Status ListWorkers(const Client& client, bool json) {
  SENNIT_ASSIGN_OR_RETURN(const auto workers, client.ListWorkers());
  Listing listing{.columns = {"id", "pid", "backend", "state", "address"}};
  for (const Client::WorkerStatus& worker : workers) {
    listing.records.push_back(
        {worker.id, worker.pid, worker.backend, worker.state, worker.address});
  }
  json ? PrintAsJson(listing) : PrintAsTable(listing);
  return absl::OkStatus();
}

}  // namespace sennit::cli

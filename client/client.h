// The C++ client of a Sennit server.
//
//   SENNIT_ASSIGN_OR_RETURN(const Client client, Client::Connect("127.0.0.1:8001"));
//   SENNIT_RETURN_IF_ERROR(client.DeployFile("lenet", "lenet.onnx").status());
//   SENNIT_ASSIGN_OR_RETURN(const Client::Response response,
//                           client.Infer({.model = "lenet", .inputs = {{"image", image}}}));
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/core/signature.h"
#include "graph/core/tensor.h"

namespace sennit {

// Thread-safe. Copies share one connection. Every call blocks until the server answers.
class Client {
 public:
  struct ConnectOptions {
    // Any of the three texts in PEM format turns TLS on as well.
    bool tls = false;
    // Has signed the server's certificate. Empty for the system's authorities.
    std::string authority_pem;
    // For a server that asks for the client's certificate.
    std::string certificate_pem;
    std::string key_pem;
    // Sent with every call, as a bearer token.
    std::string token;
  };

  struct Request {
    std::string model;
    std::vector<NamedTensor> inputs;
    // The outputs to return. Empty for all of them.
    std::vector<std::string> outputs;
    // Echoed in the response.
    std::string id;
    // If positive, `Infer` gives up after this long with DEADLINE_EXCEEDED. Streams ignore it.
    std::chrono::duration<double> deadline{};
  };

  struct Response {
    // No tensor if there is no such output.
    Tensor output(std::string_view name) const;

    std::vector<NamedTensor> outputs;
    std::string id;
  };

  struct DeployOptions {
    // Class names, by index.
    std::vector<std::string> labels;
    // The files that hold the model's external data, by the location that the model gives each.
    std::map<std::string, std::filesystem::path> external_data;
    // Called on the deploying thread, from 0 bytes up to all of them. The server then loads the
    // model, which may take longer than the upload.
    std::function<void(uint64_t sent_bytes, uint64_t total_bytes)> progress;
  };

  struct ModelStatus {
    std::string name;
    // The version that serves, or else the newest. 0 if there is none.
    int64_t version = 0;
    // "ready", "loading" or "unavailable".
    std::string state;
    // Why the model does not serve, or why its last reload failed.
    std::string reason;
  };

  struct ModelDescription {
    int64_t version = 0;
    // An axis of any size is an unknown `Dim`.
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
    std::vector<std::string> labels;
  };

  struct HostReason {
    std::string reason;
    std::vector<std::string> nodes;
  };

  // Costs and sizes are for a batch of 1, with 128 on other free axes.
  struct Partition {
    std::string backend;
    // Their ids.
    std::vector<int> workers;
    std::vector<std::string> nodes;
    double flops = 0;
    uint64_t weight_bytes = 0;
    uint64_t arena_bytes = 0;
    // What it is expected to take of each of its workers' memory.
    uint64_t memory_bytes = 0;
    // What it reads of earlier partitions' results.
    uint64_t received_bytes = 0;
    // Why it is not part of the partition before it. Empty for the first.
    std::string cut_reason;
    // Why its nodes are not on an OpenCL device. Empty if the model had none to go to.
    std::vector<HostReason> host_reasons;
  };

  struct Explanation {
    int64_t version = 0;
    // In an order in which they can run.
    std::vector<Partition> partitions;
    // Why requests cannot be batched. Empty if they can.
    std::string batching_obstacle;
  };

  struct WorkerStatus {
    int id = 0;
    int pid = 0;
    std::string backend;
    // "ready" for a healthy worker.
    std::string state;
    // "IP:PORT". Empty for a local worker.
    std::string address;
  };

  class Stream;

  // `address` is "host:port". UNAVAILABLE if no server answers there, or TLS fails. A wrong token
  // shows only in later calls, as UNAUTHENTICATED.
  static absl::StatusOr<Client> Connect(const std::string& address, const ConnectOptions& options);
  static absl::StatusOr<Client> Connect(const std::string& address);

  // The server's own answers, or an error if it gives none. They need no token and are not retried.
  absl::StatusOr<bool> IsLive() const;
  absl::StatusOr<bool> IsReady() const;

  absl::StatusOr<Response> Infer(const Request& request) const;
  Stream OpenStream() const;

  // Both store a model as the next version of `name`, wait until it serves, and return the version.
  // `Deploy` takes a serialised ONNX model, such as the builder makes.
  absl::StatusOr<int64_t> Deploy(std::string_view name, std::string_view onnx,
                                 const DeployOptions& options = {}) const;
  absl::StatusOr<int64_t> DeployFile(std::string_view name, const std::filesystem::path& file,
                                     const DeployOptions& options = {}) const;

  absl::StatusOr<std::vector<ModelStatus>> ListModels() const;
  absl::StatusOr<ModelDescription> DescribeModel(std::string_view name) const;
  absl::StatusOr<Explanation> Explain(std::string_view name) const;
  absl::StatusOr<std::vector<WorkerStatus>> ListWorkers() const;

 private:
  struct Connection;

  explicit Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  std::shared_ptr<Connection> connection_;
};

// Pipelined requests, answered in order. One thread may send while another receives. The server
// stops reading while too many responses are uncollected, so a single thread must alternate.
class Client::Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  // Abandons unanswered requests.
  ~Stream();

  // False once the stream has ended; `Receive` says why.
  bool Send(const Request& request);
  // There will be no more requests.
  void Close();

  // The result of the next request. An error fails that request alone, unless the stream broke, in
  // which case it is the last result. Empty once the stream has ended.
  std::optional<absl::StatusOr<Response>> Receive();

 private:
  friend class Client;
  struct Call;

  explicit Stream(std::unique_ptr<Call> call);

  std::unique_ptr<Call> call_;
};

}  // namespace sennit

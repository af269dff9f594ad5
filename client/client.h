// The C++ client of a Sennit server, installed as <sennit/client.h>.
//
//   const Client client = Client::Connect("127.0.0.1:8001").value();
//   client.DeployFile("lenet", "lenet.onnx").value();
//   const absl::StatusOr<Client::Response> response =
//       client.Infer({.model = "lenet", .inputs = {{"image", image}}, .deadline = 2s});
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/builder/image_input.h"
#include "graph/core/signature.h"
#include "graph/core/tensor.h"

namespace sennit {

namespace builder {
class Network;
}

// Thread-safe. Copies share one connection, which is made again whenever it breaks.
class Client {
 public:
  using Seconds = std::chrono::duration<double>;

  // A call that fails with UNAVAILABLE (no connection, a model that is loading, a server that is
  // stopping) or RESOURCE_EXHAUSTED (a full queue) is tried again, and returns its last error.
  // Uploads, streams and health checks never are.
  struct RetryPolicy {
    // With the first, so 1 turns retries off.
    int attempts = 6;
    // The pause doubles from the first to the longest, and each is varied by up to a fifth.
    Seconds first_pause{0.1};
    Seconds longest_pause{2};
  };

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
    // For each call that has none of its own, except uploads and streams. A deadline counts from
    // the start of the call, spans its retries, and ends it with DEADLINE_EXCEEDED.
    std::optional<Seconds> deadline;
    RetryPolicy retry;
  };

  struct Request {
    std::string model;
    // 0 for the newest that serves.
    int64_t version = 0;
    std::vector<NamedTensor> inputs;
    // The outputs to return. Empty for all of them.
    std::vector<std::string> outputs;
    // Echoed in the response.
    std::string id;
    // Among the model's waiting requests, 1 goes first, then 2, and so on. 0 goes last.
    uint64_t priority = 0;
    // Streams ignore these two.
    std::optional<Seconds> deadline;
    // Ends the call with CANCELLED, and takes the request out of the server's queue.
    std::stop_token stop;
  };

  struct Response {
    // No tensor if there is no such output.
    Tensor output(std::string_view name) const;

    std::vector<NamedTensor> outputs;
    std::string id;
    // Of the model that answered.
    int64_t version = 0;
  };

  using Callback = std::function<void(absl::StatusOr<Response>)>;

  struct DeployOptions {
    // Class names, by index.
    std::vector<std::string> labels;
    // Makes the model take JPEG and PNG files in place of pixels.
    std::optional<ImageInput> image_input;
    // Called on the deploying thread, from 0 bytes up to all of them. The server then loads the
    // model, which may take longer than the upload.
    std::function<void(uint64_t sent_bytes, uint64_t total_bytes)> progress;
    // For the upload and the loading together.
    std::optional<Seconds> deadline;
  };

  struct ModelStatus {
    std::string name;
    // If none serves or has failed, the newest. 0 if there is none.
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

  // `address` is "host:port" or "[IPv6]:port", and anything else INVALID_ARGUMENT. UNAVAILABLE if
  // TLS fails, or no server answers within the retries and the deadline, which here is 10 s by
  // default. A wrong token shows only in later calls, as UNAUTHENTICATED.
  static absl::StatusOr<Client> Connect(const std::string& address, const ConnectOptions& options);
  static absl::StatusOr<Client> Connect(const std::string& address);

  // The server's own answers, or an error if it gives none. They need no token and are not retried.
  absl::StatusOr<bool> IsLive() const;
  absl::StatusOr<bool> IsReady() const;

  absl::StatusOr<Response> Infer(const Request& request) const;

  // Both copy the request and return at once. One thread serves all such calls of a connection.
  // `done` runs on it exactly once, and must neither throw nor wait for another such call.
  // Destroying the last copy of the client cancels those that are left, and waits for their `done`,
  // which must not use the client then.
  void InferAsync(const Request& request, Callback done) const;
  std::future<absl::StatusOr<Response>> InferAsync(const Request& request) const;

  // `deadline` is for the whole stream.
  Stream OpenStream(std::optional<Seconds> deadline = {}) const;

  // Each stores a model as the next version of `name`, waits until it serves, and returns the
  // version. Reaching the server is retried, but the upload is not, since a second one could store
  // a second version.
  absl::StatusOr<int64_t> Deploy(std::string_view name, const builder::Network& network,
                                 const DeployOptions& options = {}) const;
  // `onnx` is a serialised model with its weights inside.
  absl::StatusOr<int64_t> DeployBytes(std::string_view name, std::string_view onnx,
                                      const DeployOptions& options = {}) const;
  // Sends the file's external data too, which must lie in its folder.
  absl::StatusOr<int64_t> DeployFile(std::string_view name, const std::filesystem::path& file,
                                     const DeployOptions& options = {}) const;

  // Every stored model, with an entry for each version that serves or has failed.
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

  // A request that fails here gets no result. FAILED_PRECONDITION once the stream is closed or has
  // ended; `Receive` says why.
  absl::Status Send(const Request& request);
  // There will be no more requests.
  void Close();
  // Abandons unanswered requests, and wakes the sender and the receiver. Any thread may call it.
  void Cancel();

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

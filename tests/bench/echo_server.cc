// The least that a gRPC inference server can do: it answers each request with its own inputs, on
// the thread that read it. Prints its loopback port, and serves until it is killed.
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <cstdio>
#include <memory>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "proto/inference.grpc.pb.h"

namespace {

using inference::GRPCInferenceService;
using inference::ModelInferRequest;
using inference::ModelInferResponse;

void Echo(const ModelInferRequest& request, ModelInferResponse& response) {
  for (const auto& input : request.inputs()) {
    auto& output = *response.add_outputs();
    output.set_name(input.name());
    output.set_datatype(input.datatype());
    *output.mutable_shape() = input.shape();
  }
  *response.mutable_raw_output_contents() = request.raw_input_contents();
}

// What `sennit bench` asks before it starts. Every model takes four floats.
class Introductions : public GRPCInferenceService::Service {
 public:
  grpc::Status ServerLive(grpc::ServerContext* /*context*/,
                          const inference::ServerLiveRequest* /*request*/,
                          inference::ServerLiveResponse* response) override {
    response->set_live(true);
    return grpc::Status::OK;
  }

  grpc::Status ModelMetadata(grpc::ServerContext* /*context*/,
                             const inference::ModelMetadataRequest* /*request*/,
                             inference::ModelMetadataResponse* response) override {
    auto& input = *response->add_inputs();
    input.set_name("x");
    input.set_datatype("FP32");
    input.add_shape(1);
    input.add_shape(4);
    return grpc::Status::OK;
  }
};

class CallbackEcho final
    : public GRPCInferenceService::WithCallbackMethod_ModelInfer<Introductions> {
 public:
  grpc::ServerUnaryReactor* ModelInfer(grpc::CallbackServerContext* context,
                                       const ModelInferRequest* request,
                                       ModelInferResponse* response) override {
    Echo(*request, *response);
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
};

// Serves one call at a time.
class QueueEcho final : public GRPCInferenceService::WithAsyncMethod_ModelInfer<Introductions> {
 public:
  void Serve(grpc::ServerCompletionQueue& queue) {
    const auto await = [&] {
      void* tag = nullptr;
      bool ok = false;
      return queue.Next(&tag, &ok) && ok;
    };
    while (true) {
      grpc::ServerContext context;
      ModelInferRequest request;
      grpc::ServerAsyncResponseWriter<ModelInferResponse> writer(&context);
      RequestModelInfer(&context, &request, &writer, &queue, &queue, this);
      if (!await()) return;
      ModelInferResponse response;
      Echo(request, response);
      writer.Finish(response, grpc::Status::OK, this);
      await();
    }
  }
};

std::unique_ptr<grpc::Server> Listen(grpc::ServerBuilder& builder, grpc::Service& service) {
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  std::unique_ptr<grpc::Server> server = builder.RegisterService(&service).BuildAndStart();
  std::printf("%d\n", port);
  std::fflush(stdout);
  return server;
}

}  // namespace

int main(int argc, char** argv) {
  // As in `sennit`.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const std::string_view api = argc == 2 ? argv[1] : "";
  grpc::ServerBuilder builder;
  if (api == "callback") {
    CallbackEcho service;
    if (const auto server = Listen(builder, service)) server->Wait();
  } else if (api == "queue") {
    QueueEcho service;
    const auto queue = builder.AddCompletionQueue();
    if (const auto server = Listen(builder, service)) service.Serve(*queue);
  } else {
    std::fputs("usage: echo_server callback|queue\n", stderr);
  }
  return 1;
}

// The engine behind a pipe, so that Python tests can run thousands of models in one process.
// runner.py is the other end.
//
//   load BACKEND THREADS OPTIMISE PATH   ->  ok OP_TYPE...
//   run COUNT, then that many tensors    ->  ok COUNT, then that many tensors
//
// A tensor is a line "ONNX_TYPE EXTENT..." and then its bytes. Either reply may instead be
// "error CODE MESSAGE".
#include <iostream>
#include <sstream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compute/executor/executable.h"
#include "compute/reference/reference_backend.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"

namespace sennit {
namespace {

absl::StatusOr<Tensor> ReadTensor() {
  std::string line;
  std::getline(std::cin, line);
  std::istringstream words(line);
  int type = 0;
  words >> type;
  Shape shape;
  for (int64_t extent = 0; words >> extent;) shape.push_back(extent);
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(static_cast<DataType>(type), shape));
  std::cin.read(reinterpret_cast<char*>(tensor.bytes().data()), tensor.bytes().size());
  return tensor;
}

void WriteTensor(const Tensor& tensor) {
  std::cout << static_cast<int>(tensor.type()) << ' ' << absl::StrJoin(tensor.shape(), " ") << '\n';
  std::cout.write(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
}

class Session {
 public:
  absl::Status Load(std::istream& words) {
    std::string backend_name;
    bool optimise = false;
    std::string path;
    std::getline(words >> backend_name >> threads_ >> optimise >> std::ws, path);
    executable_.reset();

    SENNIT_ASSIGN_OR_RETURN(Graph graph, ImportOnnxFile(path));
    if (optimise) SENNIT_RETURN_IF_ERROR(Optimise(graph, reference::ReferenceEvaluator()));
    // A worker gets its graph this way.
    SENNIT_ASSIGN_OR_RETURN(const std::string prepared, ExportOnnx(graph));
    SENNIT_ASSIGN_OR_RETURN(graph, ImportOnnx(prepared));
    std::string reply = "ok";
    for (const Node& node : graph.nodes) reply.append(" ").append(node.op_type());
    SENNIT_ASSIGN_OR_RETURN(const auto backend, CreateBackend(backend_name));
    SENNIT_ASSIGN_OR_RETURN(executable_, Executable::Create(std::move(graph), backend));
    std::cout << reply << '\n';
    return absl::OkStatus();
  }

  absl::Status Run(std::istream& words) {
    size_t count = 0;
    words >> count;
    std::vector<Tensor> inputs(count);
    for (Tensor& input : inputs) {
      SENNIT_ASSIGN_OR_RETURN(input, ReadTensor());
    }
    const ThreadPool::Grant grant(pool_, threads_);
    SENNIT_ASSIGN_OR_RETURN(const auto outputs, executable_->Run(inputs, {.pool = &pool_}));
    std::cout << "ok " << outputs.size() << '\n';
    for (const Tensor& output : outputs) WriteTensor(output);
    return absl::OkStatus();
  }

 private:
  ThreadPool pool_{4};
  int threads_ = 1;
  std::unique_ptr<Executable> executable_;
};

}  // namespace
}  // namespace sennit

int main() {
  sennit::Session session;
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    const absl::Status status = command == "load" ? session.Load(words) : session.Run(words);
    if (status.ok()) continue;
    std::cout << "error " << absl::StatusCodeToString(status.code()) << ' '
              << absl::StrReplaceAll(status.message(), {{"\n", " "}}) << '\n';
  }
}

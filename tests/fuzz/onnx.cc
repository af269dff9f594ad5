// Fuzzes what a server does to a model's file before any kernel runs: the importer, shape
// inference, the passes, the cost model, the proof that rows are independent, and saving the
// result.
#include "graph/batching/row_independence.h"
#include "graph/core/cost.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"
#include "tests/fuzz/message_mutator.h"

namespace sennit {
namespace {

// Small enough that no model within them is slow or large.
constexpr ModelLimits kFuzzedLimits{.model_bytes = size_t{1} << 20, .graph_nodes = 2000};

// Leaves every node for run time, so that no backend is linked.
class NoEvaluator final : public Evaluator {
 public:
  absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& /*node*/,
                                               std::span<const Tensor> /*inputs*/) const override {
    return absl::UnimplementedError("nothing is evaluated");
  }
};

absl::Status PrepareAndLoad(std::string_view bytes) {
  SENNIT_ASSIGN_OR_RETURN(Graph graph, ImportOnnx(bytes, {}, kFuzzedLimits));
  SENNIT_RETURN_IF_ERROR(Optimise(graph, NoEvaluator()));
  NominalCost(graph);
  ProveRowIndependence(graph);
  return ExportOnnx(graph).status();
}

}  // namespace
}  // namespace sennit

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sennit::PrepareAndLoad({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return sennit::fuzz::MutateMessage(data, size, max_size, seed);
}

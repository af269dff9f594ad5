#include "compute/executor/plan.h"

namespace sennit {

absl::StatusOr<std::vector<Tensor>> Plan::Run(std::span<const Tensor> inputs,
                                              const RunOptions& options) const {
  if (options.admit) {
    size_t output_bytes = 0;
    for (const Output& output : outputs) output_bytes += output.address.size;
    SENNIT_RETURN_IF_ERROR(options.admit(WorkingBytes(options.pool->threads()), output_bytes));
  }
  std::vector<Tensor> results(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& wanted = outputs[i];
    SENNIT_ASSIGN_OR_RETURN(results[i], wanted.is_graph_output && options.allocate_output
                                            ? options.allocate_output(wanted.type, wanted.shape)
                                            : Tensor::Allocate(wanted.type, wanted.shape));
  }
  SENNIT_RETURN_IF_ERROR(runner->Run(*this, inputs, results, options));
  return results;
}

}  // namespace sennit

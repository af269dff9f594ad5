#include "compute/executor/plan.h"

namespace sennit {

absl::StatusOr<std::vector<Tensor>> Plan::Run(std::span<const Tensor> inputs,
                                              const RunOptions& options, RunBudget& budget) const {
  const size_t working_bytes = WorkingBytes(options.pool->threads());
  size_t output_bytes = 0;
  for (const Output& output : outputs) output_bytes += output.address.size;
  SENNIT_RETURN_IF_ERROR(budget.CheckRoom(working_bytes + output_bytes));
  if (options.admit) SENNIT_RETURN_IF_ERROR(options.admit(working_bytes, output_bytes));
  std::vector<Tensor> results(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& wanted = outputs[i];
    if (wanted.is_graph_output && options.allocate_output) {
      SENNIT_RETURN_IF_ERROR(budget.Keep(wanted.address.size));
      SENNIT_ASSIGN_OR_RETURN(results[i], options.allocate_output(wanted.type, wanted.shape));
    } else {
      SENNIT_ASSIGN_OR_RETURN(results[i], budget.Allocate(wanted.type, wanted.shape));
    }
  }
  SENNIT_RETURN_IF_ERROR(runner->Run(*this, inputs, results, options));
  return results;
}

}  // namespace sennit

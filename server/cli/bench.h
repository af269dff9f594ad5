// `sennit bench`: measures a served model under load.
#pragma once

#include <string>

#include "client/client.h"
#include "server/cli/inputs.h"
#include "server/cli/load_generator.h"

namespace sennit::cli {

struct BenchOptions {
  std::string model;
  InputOptions inputs;
  LoadPlan load;
  // In seconds, for each timed request. 0 for none.
  double deadline = 0;
  bool json = false;
};

// Prints its figures even if requests failed, and then returns the first error.
absl::Status Bench(const Client& client, const BenchOptions& options);

}  // namespace sennit::cli

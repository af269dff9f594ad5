// Time per node, for `sennit run --profile`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compute/executor/executable.h"

namespace sennit::cli {

class Profile {
 public:
  void Record(const StepReport& report);
  // The mean over `runs`, in the order in which the nodes first ran.
  void Print(int runs) const;

 private:
  struct Step {
    std::string name;
    std::string op_type;
    std::string kernel;
    double seconds = 0;
    double flops = 0;
  };

  std::vector<Step> steps_;
  std::map<const Node*, size_t> positions_;
};

}  // namespace sennit::cli

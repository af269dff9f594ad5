#include "server/model/served_model.h"

namespace sennit::server {

std::vector<std::string> ServedModel::shared_labels() const {
  std::vector<std::string> shared;
  for (const std::vector<std::string>& of_output : labels) {
    if (shared.empty()) shared = of_output;
    if (!of_output.empty() && of_output != shared) return {};
  }
  return shared;
}

}  // namespace sennit::server

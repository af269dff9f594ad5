#include "graph/core/status.h"

#include <cerrno>
#include <string>

namespace sennit {

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return Error(status.code(), "%s: %s", context, status.message());
}

absl::Status SystemError(std::string_view action) {
  const int number = errno;
  return absl::ErrnoToStatus(number, std::string(action));
}

}  // namespace sennit

#include "server/cli/progress.h"

#include <unistd.h>

#include "absl/strings/str_format.h"

namespace sennit::cli {

void Progress::Show(std::string_view text) {
  constexpr std::chrono::seconds kTimeBetweenLines{5};
  const auto now = std::chrono::steady_clock::now();
  if (isatty(STDERR_FILENO) != 0) {
    absl::FPrintF(stderr, "\r%-*s", static_cast<int>(shown_width_), text);
    shown_width_ = text.size();
  } else if (now - last_line_ >= kTimeBetweenLines) {
    absl::FPrintF(stderr, "%s\n", text);
    last_line_ = now;
  }
}

void Progress::Clear() {
  if (shown_width_ > 0) absl::FPrintF(stderr, "\r%*s\r", static_cast<int>(shown_width_), "");
  shown_width_ = 0;
}

}  // namespace sennit::cli

// How far a long command has come, on standard error.
#pragma once

#include <chrono>
#include <string_view>

namespace sennit::cli {

// A terminal shows one line that changes in place. A file or pipe gets a line every few seconds,
// and so nothing from a quick command.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Clear(); }

  // `text` is printable, and fits a narrow terminal.
  void Show(std::string_view text);
  // Call it before other output.
  void Clear();

 private:
  std::chrono::steady_clock::time_point last_line_ = std::chrono::steady_clock::now();
  size_t shown_width_ = 0;
};

}  // namespace sennit::cli

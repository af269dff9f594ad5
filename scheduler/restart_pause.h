// How long to wait before starting a worker again.
#pragma once

#include <algorithm>
#include <chrono>

namespace sennit {

// The pause doubles from life to life. It stays short for a worker that does become ready, since
// requests may be waiting, and starts over after a long life.
class RestartPause {
 public:
  std::chrono::milliseconds After(std::chrono::steady_clock::duration life, bool became_ready) {
    last_ = life > kLongLife
                ? kShortest
                : std::clamp(2 * last_, kShortest, became_ready ? kLongestIfReady : kLongest);
    return last_;
  }

 private:
  static constexpr std::chrono::milliseconds kShortest{5};
  static constexpr std::chrono::milliseconds kLongestIfReady{200};
  static constexpr std::chrono::milliseconds kLongest{2000};
  static constexpr std::chrono::seconds kLongLife{5};

  std::chrono::milliseconds last_{0};
};

}  // namespace sennit

// Tells a frozen worker process from a busy one. Beats have a socket of their own, and come from
// the worker's main thread, which does nothing else.
#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "scheduler/ipc/channel.h"

namespace sennit {

// The worker's side. Returns once the scheduler is gone.
void SendHeartbeats(const Channel& channel, std::chrono::milliseconds interval);

// The scheduler's side. It counts its own waits and reads no clock, so a pause that stops it too,
// of any length, costs the worker one beat at most. Nor is a beat missed while the worker is
// waiting for a core or a page.
class HeartbeatWatch {
 public:
  static constexpr int kMissedBeatsIfFrozen = 10;

  // Calls back on another thread, and never after the destructor. Nothing follows `on_frozen`.
  HeartbeatWatch(Channel channel, int pid, std::chrono::milliseconds interval,
                 std::function<void()> on_beat, std::function<void()> on_frozen);
  ~HeartbeatWatch() { channel_.HangUp(); }

 private:
  // False if the channel closes first.
  bool WaitUntilFrozen(int pid, std::chrono::milliseconds interval,
                       const std::function<void()>& on_beat);

  Channel channel_;
  std::jthread thread_;
};

}  // namespace sennit

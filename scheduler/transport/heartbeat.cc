#include "scheduler/transport/heartbeat.h"

#include <fstream>
#include <string>

#include "proto/worker.pb.h"

namespace sennit {
namespace {

// Whether the main thread is runnable, or waiting for a disk: the machine is slow, not the process.
bool IsStarved(int pid) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  for (std::string word; status >> word && word != "State:";) {
  }
  char state = 0;
  status >> state;
  return state == 'R' || state == 'D';
}

}  // namespace

void SendHeartbeats(const Channel& channel, std::chrono::milliseconds interval) {
  // The scheduler sends nothing, so any input is the end of the socket.
  while (channel.Send(wire::Heartbeat()).ok() && !channel.WaitForInput(interval)) {
  }
}

HeartbeatWatch::HeartbeatWatch(Channel channel, int pid, std::chrono::milliseconds interval,
                               std::function<void()> on_beat, std::function<void()> on_frozen)
    : channel_(std::move(channel)),
      thread_(
          [this, pid, interval, on_beat = std::move(on_beat), on_frozen = std::move(on_frozen)] {
            if (WaitUntilFrozen(pid, interval, on_beat)) on_frozen();
          }) {}

bool HeartbeatWatch::WaitUntilFrozen(int pid, std::chrono::milliseconds interval,
                                     const std::function<void()>& on_beat) {
  wire::Heartbeat beat;
  for (int missed = 0; missed < kMissedBeatsIfFrozen;) {
    if (channel_.WaitForInput(interval)) {
      if (!channel_.Receive(beat).ok()) return false;
      missed = 0;
      on_beat();
    } else if (!IsStarved(pid)) {
      ++missed;
    }
  }
  return true;
}

}  // namespace sennit

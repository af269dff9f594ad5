// How busy the whole machine is, from /proc.
#pragma once

#include <chrono>
#include <cstdint>

namespace sennit::server {

struct HostMemory {
  uint64_t total_bytes = 0;
  // All that is not available to new programs.
  uint64_t used_bytes = 0;
};

HostMemory ReadHostMemory();

// For one thread.
class CpuMeter {
 public:
  // The busy share of all cores since the last reading, or at first since the machine started.
  // Within a second of a reading, that one is repeated: the kernel counts too coarsely for less.
  double Read();

 private:
  std::chrono::steady_clock::time_point next_reading_;
  double all_ticks_ = 0;
  double idle_ticks_ = 0;
  double share_ = 0;
};

}  // namespace sennit::server

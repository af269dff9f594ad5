#include "server/metrics/host_load.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>
#include <string>

namespace sennit::server {

HostMemory ReadHostMemory() {
  std::ifstream file("/proc/meminfo");
  uint64_t total = 0;
  uint64_t available = 0;
  for (std::string word; file >> word;) {
    if (word == "MemTotal:") file >> total;
    if (word == "MemAvailable:") file >> available;
  }
  return {.total_bytes = total * 1024, .used_bytes = (total - available) * 1024};
}

double CpuMeter::Read() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_reading_) return share_;
  next_reading_ = now + std::chrono::seconds(1);

  std::ifstream file("/proc/stat");
  std::string label;
  file >> label;
  // User, nice, system, idle, waiting for I/O, hard and soft interrupts, stolen.
  std::array<double, 8> ticks{};
  for (double& count : ticks) file >> count;
  const double all = std::accumulate(ticks.begin(), ticks.end(), 0.0);
  const double idle = ticks[3] + ticks[4];
  if (all > all_ticks_)
    share_ = std::clamp(1 - ((idle - idle_ticks_) / (all - all_ticks_)), 0.0, 1.0);
  all_ticks_ = all;
  idle_ticks_ = idle;
  return share_;
}

}  // namespace sennit::server

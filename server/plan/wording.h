// The forms in which `sennit explain` and the status page show a plan.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/scheduler.h"

namespace sennit::server {

// A plan in words, which the text and the picture share. Every string is printable.
struct PlanWording {
  struct Partition {
    // Why it was cut from the one before, and what crosses. Empty for the first.
    std::string cut;
    std::string heading;
    std::vector<std::string> facts;
    // Of the model's operations, from 0 to 1.
    double share = 0;
  };

  std::string title;
  std::string batching;
  std::vector<Partition> partitions;
};

PlanWording WordPlan(std::string_view name, int64_t version,
                     std::span<const PartitionInfo> partitions, std::string_view batching_obstacle);

// A standalone SVG document. Its shapes have classes, by which the status page recolours them.
std::string DrawPlan(const PlanWording& plan);

}  // namespace sennit::server

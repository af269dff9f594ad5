// The forms in which `sennit explain` shows a plan.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/client.h"

namespace sennit::cli {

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

PlanWording WordPlan(std::string_view name, const Client::Explanation& plan);

// A standalone SVG document.
std::string DrawPlan(const PlanWording& plan);

}  // namespace sennit::cli

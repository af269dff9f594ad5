// What `sennit tune` prints.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "compute/opencl/runtime/device_info.h"
#include "compute/opencl/tuning/tuner.h"
#include "server/cli/progress.h"
#include "server/cli/table.h"

namespace sennit::cli {

// Text comes as the work goes on. JSON comes whole, from `OnSaved`.
class TuneReport {
 public:
  explicit TuneReport(bool json);

  void OnDevice(const opencl::DeviceInfo& device);
  // Begins a set of inputs. The next three are about that set.
  void OnInputs(std::span<const Tensor> inputs, size_t device_nodes, size_t all_nodes);
  void OnNode(size_t number, size_t count);
  void OnContest(const opencl::Contest& contest);
  void OnComparison(double untuned_seconds, double tuned_seconds);
  void OnSaved(size_t winners, size_t defaults, const std::filesystem::path& file);

  size_t wrong_kernels() const { return wrong_kernels_; }

 private:
  void Say(std::string_view line);

  const bool json_;
  Progress progress_;
  JsonObject summary_;
  std::vector<JsonObject> input_sets_;
  size_t wrong_kernels_ = 0;
};

}  // namespace sennit::cli

// The backend for any vendor's OpenCL 1.2 device.
#pragma once

#include "compute/opencl/kernel_builder.h"
#include "compute/opencl/runtime/lane_pool.h"

namespace sennit::opencl {

struct Settings {
  // See `ProgramCache`.
  std::filesystem::path cache_dir;
  // May reorder or drop a node's candidates, of which the first that builds is used.
  std::function<void(Device& device, const KernelRequest& request, Candidates& candidates)> choose;
  // How often a run launches its kernels between its transfers. Benchmarks raise it to time the
  // device alone.
  int repeats = 1;
};

// Supports what the families in families.h do. The rest of a model goes to a CPU worker.
class OpenClBackend final : public Backend {
 public:
  static absl::StatusOr<std::shared_ptr<OpenClBackend>> Create(const DeviceInfo& info,
                                                               Settings settings = {});

  std::string_view name() const override { return "opencl"; }
  absl::Status Supports(const Graph& graph, const Node& node) const override;
  absl::Status Lower(Graph& graph, const ExecutionOptions& options) const override;
  absl::StatusOr<std::unique_ptr<CompiledNode>> Compile(
      const KernelRequest& request) const override;
  MemoryRules memory_rules() const override;
  absl::StatusOr<std::unique_ptr<const PlanRunner>> CreateRunner(const Plan& plan,
                                                                 WeightCache& weights) override;
  size_t pooled_bytes() const override { return lanes_.idle_bytes(); }
  void TrimPools() override { lanes_.Trim(); }

  Device& device() const { return *device_; }
  // May be changed while nothing is compiled or run.
  Settings& settings() { return settings_; }

 private:
  OpenClBackend(std::unique_ptr<Device> device, Settings settings)
      : device_(std::move(device)), settings_(std::move(settings)), lanes_(*device_) {}

  const std::unique_ptr<Device> device_;
  Settings settings_;
  LanePool lanes_;
};

}  // namespace sennit::opencl

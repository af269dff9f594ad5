// Statuses, setups, limits, partitions and tensors as the messages of proto/worker.proto.
#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "proto/worker.pb.h"
#include "scheduler/ipc/shared_region.h"
#include "scheduler/transport/transport.h"

namespace sennit {

using RegionsById = absl::flat_hash_map<RegionId, std::shared_ptr<SharedRegion>>;

wire::Status ToWire(const absl::Status& status);
absl::Status FromWire(const wire::Status& message);

wire::ControlRequest::Start ToWire(const WorkerSetup& setup);
WorkerSetup FromWire(const wire::ControlRequest::Start& start);

wire::Limits ToWire(const ModelLimits& limits);
ModelLimits FromWire(const wire::Limits& message);

wire::ControlRequest::Load ToWire(uint64_t id, const Partition& partition);
absl::StatusOr<Partition> FromWire(const wire::ControlRequest::Load& load);

// Refers to the elements if they lie in a region, and otherwise copies them.
wire::Tensor ToWire(const Tensor& tensor);
// Fails unless the elements are those of such a tensor, in the message or inside one of `regions`.
absl::StatusOr<Tensor> FromWire(const wire::Tensor& message, const RegionsById& regions);

}  // namespace sennit

#include "scheduler/ipc/wire.h"

#include "graph/core/status.h"

namespace sennit {

wire::Status ToWire(const absl::Status& status) {
  wire::Status message;
  message.set_code(static_cast<int>(status.code()));
  message.set_message(std::string(status.message()));
  return message;
}

absl::Status FromWire(const wire::Status& message) {
  return {static_cast<absl::StatusCode>(message.code()), message.message()};
}

wire::ControlRequest::Start ToWire(const WorkerSetup& setup) {
  wire::ControlRequest::Start start;
  start.set_backend(setup.backend);
  start.set_threads(setup.threads);
  start.set_memory_bytes(setup.memory_bytes);
  if (setup.device) {
    wire::ControlRequest::Start::Device& device = *start.mutable_device();
    device.set_number(setup.device->number);
    device.set_name(setup.device->name);
    device.set_program_dir(setup.device->program_dir.string());
    device.set_tuning_dir(setup.device->tuning_dir.string());
  }
  return start;
}

WorkerSetup FromWire(const wire::ControlRequest::Start& start) {
  WorkerSetup setup{
      .backend = start.backend(), .threads = start.threads(), .memory_bytes = start.memory_bytes()};
  if (start.has_device()) {
    setup.device = DeviceSetup{.number = start.device().number(),
                               .name = start.device().name(),
                               .program_dir = start.device().program_dir(),
                               .tuning_dir = start.device().tuning_dir()};
  }
  return setup;
}

wire::Limits ToWire(const ModelLimits& limits) {
  wire::Limits message;
  message.set_model_bytes(limits.model_bytes);
  message.set_graph_nodes(limits.graph_nodes);
  message.set_graph_depth(limits.graph_depth);
  message.set_loop_trips(limits.loop_trips);
  message.set_request_bytes(limits.request_bytes);
  return message;
}

ModelLimits FromWire(const wire::Limits& message) {
  return {.model_bytes = message.model_bytes(),
          .graph_nodes = message.graph_nodes(),
          .graph_depth = message.graph_depth(),
          .loop_trips = message.loop_trips(),
          .request_bytes = message.request_bytes()};
}

wire::ControlRequest::Load ToWire(uint64_t id, const Partition& partition) {
  wire::ControlRequest::Load load;
  load.set_partition(id);
  load.mutable_nodes()->Add(partition.nodes.begin(), partition.nodes.end());
  load.mutable_inputs()->Add(partition.inputs.begin(), partition.inputs.end());
  load.mutable_outputs()->Add(partition.outputs.begin(), partition.outputs.end());
  load.set_precision(std::string(ToString(partition.execution.precision)));
  load.set_winograd(partition.execution.winograd);
  *load.mutable_limits() = ToWire(partition.limits);
  return load;
}

absl::StatusOr<Partition> FromWire(const wire::ControlRequest::Load& load) {
  SENNIT_ASSIGN_OR_RETURN(const Precision precision, ParsePrecision(load.precision()));
  return Partition{.nodes = {load.nodes().begin(), load.nodes().end()},
                   .inputs = {load.inputs().begin(), load.inputs().end()},
                   .outputs = {load.outputs().begin(), load.outputs().end()},
                   .execution = {precision, load.winograd()},
                   .limits = FromWire(load.limits())};
}

wire::Tensor ToWire(const Tensor& tensor) {
  wire::Tensor message;
  message.set_type(static_cast<int>(tensor.type()));
  message.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
  const std::span<const std::byte> bytes = tensor.bytes();
  if (const auto region = SharedRegion::Of(tensor)) {
    wire::Tensor::InRegion& place = *message.mutable_shared();
    place.set_region(region->id());
    place.set_offset(bytes.data() - region->bytes().data());
    place.set_size(bytes.size());
  } else {
    message.set_data(bytes.data(), bytes.size());
  }
  return message;
}

absl::StatusOr<Tensor> FromWire(const wire::Tensor& message, const RegionsById& regions) {
  const std::optional<DataType> type = DataTypeFromOnnx(message.type());
  if (!type) return absl::InternalError("a tensor has an unknown type");
  Shape shape(message.shape().begin(), message.shape().end());
  if (!message.has_shared()) {
    return Tensor::FromBytes(*type, std::move(shape), std::as_bytes(std::span(message.data())));
  }
  const wire::Tensor::InRegion& place = message.shared();
  const auto found = regions.find(place.region());
  if (found == regions.end()) return absl::InternalError("a tensor lies in an unknown region");
  const std::span<std::byte> region = found->second->bytes();
  if (place.offset() > region.size() || place.size() > region.size() - place.offset()) {
    return absl::InternalError("a tensor lies outside its region");
  }
  return Tensor::InBuffer(*type, std::move(shape), found->second,
                          region.subspan(place.offset(), place.size()));
}

}  // namespace sennit

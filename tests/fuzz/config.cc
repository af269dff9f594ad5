// Fuzzes a model's config: reading its text and JSON, checking it against models, and using it on a
// request. An input is also taken for a serialised config and written as text, since the mutator
// can change those field by field.
#include <google/protobuf/stubs/logging.h>

#include <algorithm>
#include <cstdlib>

#include "graph/core/status.h"
#include "server/config/interface.h"
#include "server/config/options.h"
#include "server/config/support.h"
#include "server/config/text.h"
#include "server/model/batching.h"
#include "server/model/ensemble_plan.h"
#include "tests/fuzz/message_mutator.h"

namespace sennit::server {
namespace {

// Models with fixed, batched, free, scalar and unknown shapes.
std::vector<Signature> FuzzedSignatures() {
  const Dim n = Dim::Symbol(0);
  std::vector<Signature> signatures;
  for (const std::optional<Dims>& dims : std::initializer_list<std::optional<Dims>>{
           Dims{1, 4}, Dims{n, 4}, Dims{n, Dim::Symbol(1), Dim()}, Dims{n}, Dims{}, std::nullopt}) {
    signatures.push_back({.inputs = {{"x", DataType::kFloat32, dims}},
                          .outputs = {{"y", DataType::kFloat32, dims}},
                          .symbols = {"batch", "length"}});
  }
  signatures.push_back(signatures[1]);
  signatures.back().inputs.push_back({"mask", DataType::kInt64, Dims{n}});
  signatures.back().outputs.push_back({"z", DataType::kBool, Dims{2}});
  return signatures;
}

// With 2 for each free extent, and no elements behind them.
absl::StatusOr<std::vector<Tensor>> TensorsFor(std::span<const TensorSpec> specs) {
  std::vector<Tensor> tensors;
  for (const TensorSpec& spec : specs) {
    Shape shape;
    for (const Dim dim : spec.dims.value_or(Dims{2, 4})) {
      shape.push_back(dim.is_number() ? dim.number() : 2);
    }
    SENNIT_RETURN_IF_ERROR(CheckShape(shape));
    tensors.push_back(Tensor::Borrow(spec.type, shape, nullptr));
  }
  return tensors;
}

void CheckSizeIsKept(const Tensor& tensor) {
  if (tensor.bytes().size() != tensor.element_count() * ElementSize(tensor.type())) std::abort();
}

absl::Status UseWithModel(const inference::ModelConfig& config, const Signature& model) {
  SENNIT_ASSIGN_OR_RETURN(const Interface interface, Interface::Of(config, model));
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, TensorsFor(interface.signature.inputs));
  SENNIT_ASSIGN_OR_RETURN(tensors, interface.ToModel(tensors));
  std::ranges::for_each(tensors, CheckSizeIsKept);
  SENNIT_ASSIGN_OR_RETURN(tensors, TensorsFor(model.outputs));
  SENNIT_ASSIGN_OR_RETURN(tensors, interface.FromModel(tensors));
  std::ranges::for_each(tensors, CheckSizeIsKept);
  return absl::OkStatus();
}

void UseConfig(const absl::StatusOr<inference::ModelConfig>& config) {
  static const std::vector<Signature> kSignatures = FuzzedSignatures();
  if (!config.ok() || !CheckSupported(*config, "m").ok()) return;
  IgnoredSettings(*config);
  for (const bool has_device : {false, true}) {
    ModelOptions options;
    ApplyOptions(*config, has_device, options).IgnoreError();
    ApplyBatching(*config, options).IgnoreError();
  }
  if (config->has_ensemble_scheduling()) {
    const absl::StatusOr<EnsemblePlan> plan = EnsemblePlan::Of(*config);
    if (plan.ok()) UseWithModel(*config, plan->signature).IgnoreError();
    return;
  }
  for (const Signature& model : kSignatures) UseWithModel(*config, model).IgnoreError();
}

}  // namespace
}  // namespace sennit::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace server = sennit::server;
  const google::protobuf::LogSilencer quiet;
  const std::string input(reinterpret_cast<const char*>(data), size);
  server::UseConfig(server::ParseConfigText(input));
  server::UseConfig(server::ParseConfigJson(input));
  if (inference::ModelConfig config; config.ParseFromString(input)) {
    config.DiscardUnknownFields();
    server::UseConfig(server::ParseConfigText(server::ConfigText(config)));
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return sennit::fuzz::MutateMessage(data, size, max_size, seed);
}

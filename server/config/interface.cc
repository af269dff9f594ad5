#include "server/config/interface.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "server/config/tensor_match.h"

namespace sennit::server {
namespace {

using inference::ModelConfig;
using inference::ModelInput;
using Links = std::vector<Interface::Link>;

WrittenTensor ReadEntry(const auto& entry) {
  WrittenTensor written{entry.data_type(), Shape(entry.dims().begin(), entry.dims().end())};
  if (entry.has_reshape()) {
    written.reshape.emplace(entry.reshape().shape().begin(), entry.reshape().shape().end());
  }
  return written;
}

void WriteEntry(const WrittenTensor& written, auto& entry) {
  entry.set_data_type(written.type);
  entry.mutable_dims()->Assign(written.dims.begin(), written.dims.end());
  if (written.reshape) {
    entry.mutable_reshape()->mutable_shape()->Assign(written.reshape->begin(),
                                                     written.reshape->end());
  }
}

// ONNX has optional inputs only as weights that a run may replace, and those are constants here.
void DropOptionalInputs(const Signature& model, Interface& interface) {
  google::protobuf::RepeatedPtrField<ModelInput> kept;
  for (ModelInput& input : *interface.config.mutable_input()) {
    const bool known =
        std::ranges::find(model.inputs, input.name(), &TensorSpec::name) != model.inputs.end();
    if (input.optional()) {
      interface.warnings.push_back(absl::StrFormat(
          "input '%s' is optional, but %s", input.name(),
          known ? "the model has no default for it, so requests must hold it"
                : "the model does not take it or keeps its default, so requests cannot hold it"));
      input.set_optional(false);
      if (!known) continue;
    }
    *kept.Add() = std::move(input);
  }
  *interface.config.mutable_input() = std::move(kept);
}

// Finds each entry in the model. With `add_rest`, the model's other tensors get entries too.
absl::StatusOr<Links> LinkEntries(std::string_view role, auto& entries,
                                  const std::vector<TensorSpec>& specs, bool add_rest) {
  std::map<std::string_view, size_t> indices;
  for (size_t i = 0; i < specs.size(); ++i) indices.emplace(specs[i].name, i);
  Links links;
  std::vector<bool> listed(specs.size());
  for (const auto& entry : entries) {
    const auto found = indices.find(entry.name());
    if (found == indices.end()) {
      const auto quote = [](std::string* text, const TensorSpec& spec) {
        absl::StrAppendFormat(text, "'%s'", spec.name);
      };
      return Invalid("the model has no %s '%s'; it has %s", role, entry.name(),
                     specs.empty() ? "none" : absl::StrJoin(specs, ", ", quote));
    }
    if (listed[found->second]) return Invalid("%s '%s' is listed twice", role, entry.name());
    listed[found->second] = true;
    links.push_back({.model_index = found->second});
  }
  for (size_t i = 0; add_rest && i < specs.size(); ++i) {
    if (listed[i]) continue;
    entries.Add()->set_name(specs[i].name);
    links.push_back({.model_index = i});
  }
  return links;
}

// Each tensor starts with an axis of any size, which its entry does not spell out.
bool LeaveRoomForBatch(const auto& entries, const Links& links,
                       const std::vector<TensorSpec>& specs) {
  return !links.empty() && std::ranges::equal(entries, links, [&](const auto& entry, auto& link) {
    const std::optional<Dims>& dims = specs[link.model_index].dims;
    if (!dims || dims->empty() || dims->front().is_number()) return false;
    const WrittenTensor written = ReadEntry(entry);
    return written.reshape.value_or(written.dims).size() < dims->size();
  });
}

// Without `max_batch_size`, a config that gives shapes on both sides gives whole shapes.
bool GivesWholeShapes(const ModelConfig& config) {
  const auto has_dims = [](const auto& entry) { return !entry.dims().empty(); };
  return std::ranges::any_of(config.input(), has_dims) &&
         std::ranges::any_of(config.output(), has_dims);
}

// perf_analyzer cannot fill an input that has no axis but the batch.
bool ReportsWholeShapes(const ModelConfig& config, const Signature& model) {
  const auto is_vector = [](const TensorSpec& spec) { return spec.dims && spec.dims->size() == 1; };
  return !DescribesTensors(config) && std::ranges::any_of(model.inputs, is_vector);
}

// Triton's image clients need to be told where the channels are.
ModelInput::Format ImageFormat(const Shape& dims) {
  const auto channels = [](int64_t extent) { return extent == 1 || extent == 3; };
  if (dims.size() != 3 || channels(dims.front()) == channels(dims.back())) {
    return ModelInput::FORMAT_NONE;
  }
  return channels(dims.front()) ? ModelInput::FORMAT_NCHW : ModelInput::FORMAT_NHWC;
}

absl::Status MatchInputs(const Signature& model, const BatchAxis& batch, Interface& interface) {
  if (batch.present && model.inputs.empty()) {
    return Invalid("the model has no input to hold a batch; write max_batch_size: 0");
  }
  for (int i = 0; i < interface.config.input_size(); ++i) {
    ModelInput& entry = *interface.config.mutable_input(i);
    Interface::Link& link = interface.inputs[i];
    absl::StatusOr<TensorMatch> match =
        MatchTensor(ReadEntry(entry), model.inputs[link.model_index], batch, model.symbols);
    if (match.ok() && batch.present && !match->spec.dims) {
      match = Invalid("the model does not give its shape; write its dims");
    }
    if (!match.ok()) return WithContext(match.status(), "input '" + entry.name() + "'");
    if (entry.dims().empty() && entry.format() == ModelInput::FORMAT_NONE) {
      entry.set_format(ImageFormat(match->completed.dims));
    }
    WriteEntry(match->completed, entry);
    link.reshape = std::move(match->reshape);
    interface.signature.inputs.push_back(std::move(match->spec));
  }
  return absl::OkStatus();
}

absl::Status MatchOutputs(const Signature& model, const BatchAxis& batch, Interface& interface) {
  for (int i = 0; i < interface.config.output_size(); ++i) {
    inference::ModelOutput& entry = *interface.config.mutable_output(i);
    Interface::Link& link = interface.outputs[i];
    absl::StatusOr<TensorMatch> match =
        MatchTensor(ReadEntry(entry), model.outputs[link.model_index], batch, model.symbols);
    if (!match.ok()) return WithContext(match.status(), "output '" + entry.name() + "'");
    WriteEntry(match->completed, entry);
    if (match->reshape) link.reshape = Reshape{match->reshape->to, match->reshape->from};
    interface.signature.outputs.push_back(std::move(match->spec));
  }
  return absl::OkStatus();
}

absl::Status CheckBatchSize(const std::vector<Tensor>& tensors, const Interface& interface) {
  const std::vector<TensorSpec>& specs = interface.signature.inputs;
  const int64_t rows = tensors.front().shape().front();
  for (size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].shape().front() == rows) continue;
    return Invalid("input '%s' has batch size %d, but input '%s' has %d", specs[i].name,
                   tensors[i].shape().front(), specs.front().name, rows);
  }
  if (rows <= interface.max_rows) return absl::OkStatus();
  // Clients of Triton match the first words.
  return Invalid("inference request batch-size must be <= %d, the config's max_batch_size, not %d",
                 interface.max_rows, rows);
}

absl::StatusOr<Tensor> Carry(const Interface::Link& link, const Tensor& tensor) {
  if (link.reshape) return link.reshape->Apply(tensor);
  return tensor;
}

}  // namespace

bool DescribesTensors(const ModelConfig& config) {
  return config.max_batch_size() > 0 || !config.input().empty() || !config.output().empty();
}

absl::StatusOr<Interface> Interface::Of(const ModelConfig& config, const Signature& model) {
  Interface result{.config = config, .max_rows = config.max_batch_size()};
  result.signature.symbols = model.symbols;
  DropOptionalInputs(model, result);
  auto& input_entries = *result.config.mutable_input();
  auto& output_entries = *result.config.mutable_output();
  SENNIT_ASSIGN_OR_RETURN(result.inputs, LinkEntries("input", input_entries, model.inputs, true));
  SENNIT_ASSIGN_OR_RETURN(
      result.outputs, LinkEntries("output", output_entries, model.outputs, output_entries.empty()));
  result.batched =
      result.max_rows > 0 ||
      (!GivesWholeShapes(config) && LeaveRoomForBatch(input_entries, result.inputs, model.inputs) &&
       LeaveRoomForBatch(output_entries, result.outputs, model.outputs));
  const BatchAxis batch{.present = result.batched && !ReportsWholeShapes(config, model),
                        .max_rows = result.max_rows};
  if (batch.present && batch.max_rows == 0) result.config.set_max_batch_size(kNominalMaxBatchSize);
  SENNIT_RETURN_IF_ERROR(MatchInputs(model, batch, result));
  SENNIT_RETURN_IF_ERROR(MatchOutputs(model, batch, result));
  return result;
}

absl::StatusOr<std::vector<Tensor>> Interface::ToModel(const std::vector<Tensor>& tensors) const {
  SENNIT_RETURN_IF_ERROR(signature.CheckInputs(tensors));
  if (max_rows > 0) SENNIT_RETURN_IF_ERROR(CheckBatchSize(tensors, *this));
  std::vector<Tensor> ordered(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    SENNIT_ASSIGN_OR_RETURN(ordered[inputs[i].model_index], Carry(inputs[i], tensors[i]));
  }
  return ordered;
}

absl::StatusOr<std::vector<Tensor>> Interface::FromModel(const std::vector<Tensor>& tensors) const {
  std::vector<Tensor> picked;
  picked.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    absl::StatusOr<Tensor> tensor = Carry(outputs[i], tensors[outputs[i].model_index]);
    if (tensor.ok() && batched && tensor->rank() == 0) {
      tensor = Invalid("it is a scalar, but max_batch_size calls for a batch axis");
    }
    if (!tensor.ok()) {
      return WithContext(tensor.status(), "output '" + signature.outputs[i].name + "'");
    }
    picked.push_back(*std::move(tensor));
  }
  return picked;
}

}  // namespace sennit::server

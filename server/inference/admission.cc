#include "server/inference/admission.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"

namespace sennit::server {
namespace {

using Allocator = absl::FunctionRef<absl::StatusOr<Tensor>(DataType, const Shape&)>;

absl::Status AboutInput(const Request::Input& input, const absl::Status& error) {
  return WithContext(error, absl::StrFormat("input '%s'", input.name));
}

absl::StatusOr<size_t> FindOutput(const std::vector<TensorSpec>& specs, std::string_view name) {
  std::vector<std::string> names;
  for (size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].name == name) return i;
    names.push_back(specs[i].name);
  }
  return Invalid("the model has no output '%s'; it has '%s'", name, absl::StrJoin(names, "', '"));
}

absl::Status ReadOutputOptions(const Request::Output& output, const ClientRegions& regions,
                               SelectedOutput& selected) {
  selected.classification = output.classification;
  if (output.classification && *output.classification <= 0) {
    return Invalid("classification must be above 0, not %d", *output.classification);
  }
  if (!output.shared_memory) return absl::OkStatus();
  if (output.classification) return Invalid("classification cannot go to shared memory");
  SENNIT_ASSIGN_OR_RETURN(selected.destination, regions.Open(*output.shared_memory));
  return absl::OkStatus();
}

absl::Status CheckAgainstLimits(const Shape& shape, const Limits& limits) {
  if (shape.size() > limits.rank) {
    return Invalid("it has %d axes, and the limit is %d (--max-rank)", shape.size(), limits.rank);
  }
  // An empty axis counts as 1: the others may still decide the size of an output.
  int64_t elements = 1;
  for (const int64_t extent : shape) {
    if (extent > limits.elements / elements) {
      return Invalid("shape %s is past the limit of %d elements (--max-elements)", ToString(shape),
                     limits.elements);
    }
    elements *= std::max<int64_t>(extent, 1);
  }
  return CheckShape(shape);
}

absl::Status CheckInputSize(const Request::Input& input, const Limits& limits,
                            const ClientRegions& regions) {
  SENNIT_RETURN_IF_ERROR(CheckAgainstLimits(input.shape, limits));
  if (!input.shared_memory) return CheckTensorBytes(input.type, input.shape, input.bytes);
  SENNIT_ASSIGN_OR_RETURN(const auto window, regions.Open(*input.shared_memory));
  if (window.size() > limits.message_bytes) {
    return Invalid("it has %d bytes, and the limit is %d (--max-message-size)", window.size(),
                   limits.message_bytes);
  }
  const uint64_t needed = ElementCount(input.shape) * ElementSize(input.type);
  if (input.type == DataType::kBytes || window.size() == needed) return absl::OkStatus();
  return Invalid("%s %s needs %d bytes, but shared_memory_byte_size is %d", ToString(input.type),
                 ToString(input.shape), needed, window.size());
}

absl::Status CopyElements(const Request::Input& input, const ClientRegions& regions,
                          std::span<std::byte> to) {
  if (!input.shared_memory) {
    std::ranges::copy(input.bytes, to.begin());
    return absl::OkStatus();
  }
  SENNIT_ASSIGN_OR_RETURN(const auto window, regions.Open(*input.shared_memory));
  return window.Read(to);
}

absl::StatusOr<Tensor> Stage(const Request::Input& input, const ClientRegions& regions,
                             Allocator allocate) {
  if (input.type == DataType::kBytes) {
    if (!input.shared_memory) return Tensor::FromBytes(input.type, input.shape, input.bytes);
    std::vector<std::byte> raw(input.shared_memory->byte_size);
    SENNIT_RETURN_IF_ERROR(CopyElements(input, regions, raw));
    return Tensor::FromBytes(input.type, input.shape, raw);
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, allocate(input.type, input.shape));
  SENNIT_RETURN_IF_ERROR(CopyElements(input, regions, tensor.bytes()));
  if (input.type == DataType::kBool) {
    for (const std::byte byte : tensor.bytes()) {
      if (byte > std::byte{1}) return Invalid("BOOL is 0 or 1, not %d", static_cast<int>(byte));
    }
  }
  return tensor;
}

}  // namespace

absl::StatusOr<std::vector<SelectedOutput>> SelectOutputs(const Request& request,
                                                          const Signature& signature,
                                                          const ClientRegions& regions) {
  std::vector<SelectedOutput> selected;
  if (request.outputs.empty()) {
    for (size_t i = 0; i < signature.outputs.size(); ++i) selected.push_back({.index = i});
  }
  std::vector<bool> taken(signature.outputs.size());
  for (const Request::Output& output : request.outputs) {
    SENNIT_ASSIGN_OR_RETURN(const size_t index, FindOutput(signature.outputs, output.name));
    if (taken[index]) return Invalid("output '%s' is requested twice", output.name);
    taken[index] = true;
    selected.push_back({.index = index});
    if (const absl::Status read = ReadOutputOptions(output, regions, selected.back()); !read.ok()) {
      return WithContext(read, absl::StrFormat("output '%s'", output.name));
    }
  }
  return selected;
}

absl::StatusOr<std::vector<Tensor>> StageInputs(const Request& request, const Signature& signature,
                                                const Limits& limits, const ClientRegions& regions,
                                                Allocator allocate) {
  std::vector<NamedTensor> outlines;
  for (const Request::Input& input : request.inputs) {
    const absl::Status size = CheckInputSize(input, limits, regions);
    if (!size.ok()) return AboutInput(input, size);
    outlines.push_back({std::string(input.name), Tensor::Borrow(input.type, input.shape, nullptr)});
  }
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, signature.OrderInputs(std::move(outlines)));
  for (const Request::Input& input : request.inputs) {
    absl::StatusOr<Tensor> tensor = Stage(input, regions, allocate);
    if (!tensor.ok()) return AboutInput(input, tensor.status());
    const auto spec = std::ranges::find(signature.inputs, input.name, &TensorSpec::name);
    tensors[spec - signature.inputs.begin()] = *std::move(tensor);
  }
  return tensors;
}

}  // namespace sennit::server

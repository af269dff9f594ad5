#include "graph/builder/vision.h"

#include <algorithm>

#include "graph/builder/stream.h"
#include "graph/ops/registry.h"
#include "graph/ops/vision/image.h"

namespace sennit::builder {
namespace {

absl::Status EmitImageInput(Stream& stream, const std::string& name, const Shape& shape) {
  const auto is_extent = [](int64_t extent) { return extent > 0 || extent == kAnySize; };
  if (shape.size() != 3 || !std::ranges::all_of(shape, is_extent) || shape[2] == kAnySize) {
    return Invalid("expected {height, width, channels}, got %s", ToString(shape));
  }
  Dims dims = ToDims(shape);
  if (shape[0] == kAnySize) dims[0] = stream.writer().Symbol(name + "_height");
  if (shape[1] == kAnySize) dims[1] = stream.writer().Symbol(name + "_width");
  return stream.AddInput(name, DataType::kUint8, std::move(dims));
}

absl::StatusOr<std::vector<ValueId>> GatherOperands(Stream& stream,
                                                    std::span<const VisionOperand> operands) {
  SENNIT_ASSIGN_OR_RETURN(const std::vector<ValueId> start, stream.Parts());
  std::vector<ValueId> inputs = start;
  for (const VisionOperand& operand : operands) {
    if (const auto* branch = std::get_if<Layer>(&operand)) {
      SENNIT_RETURN_IF_ERROR(stream.AppendBranch(*branch, start));
      SENNIT_ASSIGN_OR_RETURN(const std::vector<ValueId> results, stream.Parts());
      inputs.insert(inputs.end(), results.begin(), results.end());
    } else if (const auto& tensor = std::get<Tensor>(operand)) {
      inputs.push_back(stream.AddConstant(absl::StrFormat("input%d", inputs.size()), tensor));
    } else {
      inputs.push_back(kNoValue);
    }
  }
  return inputs;
}

// A pyramid's `levels` is the builder's own setting. In ONNX, the number of outputs says that.
absl::StatusOr<size_t> TakeOutputCount(const OperatorSchema& schema, Attributes& attributes) {
  constexpr int64_t kMostLevels = 15;
  if (!schema.outputs.back().variadic) return schema.outputs.size();
  Attributes own;
  own.insert(attributes.extract("levels"));
  AttributeReader reader(own);
  const int64_t levels = vision::ReadInt(reader, "levels", 1, kMostLevels);
  SENNIT_RETURN_IF_ERROR(reader.Finish());
  return levels;
}

absl::Status EmitVision(Stream& stream, const std::string& name, Attributes attributes,
                        std::span<const VisionOperand> operands) {
  const OperatorSchema* schema = ops::FindSchema(absl::StrFormat("%s.%s", vision::kDomain, name));
  if (schema == nullptr) return Invalid("there is no vision operator '%s'", name);
  SENNIT_ASSIGN_OR_RETURN(std::vector<ValueId> inputs, GatherOperands(stream, operands));
  SENNIT_ASSIGN_OR_RETURN(const size_t count, TakeOutputCount(*schema, attributes));
  stream.set_current(stream.AddNodeOfParts(schema->name, std::move(inputs), attributes, count));
  return absl::OkStatus();
}

}  // namespace

Layer ImageInput(std::string name, Shape shape) {
  return Stream::MakeLayer("ImageInput",
                           [name = std::move(name), shape = std::move(shape)](Stream& stream) {
                             return EmitImageInput(stream, name, shape);
                           });
}

Layer EncodedImageInput(std::string name) {
  return Stream::MakeLayer("EncodedImageInput", [name = std::move(name)](Stream& stream) {
    return stream.AddInput(name, DataType::kBytes, {});
  });
}

Layer Vision(std::string operator_name, const std::map<std::string, Setting>& settings,
             std::vector<VisionOperand> operands) {
  Attributes attributes;
  for (const auto& [name, setting] : settings) attributes[name] = setting.value;
  const auto emit = [operator_name, attributes, operands = std::move(operands)](Stream& stream) {
    return EmitVision(stream, operator_name, attributes, operands);
  };
  return Stream::MakeLayer(std::move(operator_name), emit);
}

Layer Select(size_t index) {
  return Stream::MakeLayer("Select", [index](Stream& stream) -> absl::Status {
    SENNIT_ASSIGN_OR_RETURN(const std::vector<ValueId> parts, stream.Parts());
    if (index >= parts.size())
      return Invalid("expected an index below %d, got %d", parts.size(), index);
    stream.set_current({parts[index]});
    return absl::OkStatus();
  });
}

Layer Outputs(std::vector<std::string> names) {
  return Stream::MakeLayer("Outputs", [names = std::move(names)](Stream& stream) -> absl::Status {
    SENNIT_ASSIGN_OR_RETURN(const std::vector<ValueId> parts, stream.Parts());
    if (names.size() != parts.size()) {
      return Invalid("expected a name for each of %d tensors, got %d", parts.size(), names.size());
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      SENNIT_RETURN_IF_ERROR(stream.AddOutput(names[i], parts[i]));
    }
    return absl::OkStatus();
  });
}

}  // namespace sennit::builder

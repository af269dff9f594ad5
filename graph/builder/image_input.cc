#include "graph/builder/image_input.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/io/image_layout.h"
#include "graph/onnx/message_file.h"
#include "graph/onnx/node_proto.h"
#include "graph/ops/vision/image.h"

namespace sennit::onnx {
namespace {

constexpr int64_t kImageNetSide = 224;
// The shorter side before that is cropped.
constexpr double kImageNetScaledSide = 256;

// An input that takes pixels.
struct PixelInput {
  ValueInfoProto* proto;
  DataType type;
  vision::ImageLayout layout;
};

// Four free axes if it gives no shape.
Dims DeclaredDims(const TypeProto::Tensor& declared) {
  if (!declared.has_shape()) return Dims(4);
  Dims dims;
  for (const TensorShapeProto::Dimension& dim : declared.shape().dim()) {
    const bool is_fixed =
        dim.has_dim_value() && dim.dim_value() >= 0 && dim.dim_value() <= kMaxElements;
    dims.push_back(is_fixed ? Dim(dim.dim_value()) : Dim());
  }
  return dims;
}

absl::StatusOr<PixelInput> FindPixelInput(GraphProto& graph) {
  // Old files list every weight as an input too.
  std::set<std::string_view> weights;
  for (const TensorProto& weight : graph.initializer()) weights.insert(weight.name());
  std::vector<PixelInput> found;
  std::vector<std::string> descriptions;
  for (ValueInfoProto& input : *graph.mutable_input()) {
    if (weights.contains(input.name())) continue;
    const TypeProto::Tensor& declared = input.type().tensor_type();
    const DataType type = DataTypeFromOnnx(declared.elem_type()).value_or(DataType::kUndefined);
    if (type == DataType::kBytes) {
      return Invalid("input '%s' takes encoded images already", input.name());
    }
    const Dims dims = DeclaredDims(declared);
    descriptions.push_back(
        absl::StrFormat("'%s' %s %s", input.name(), ToString(type), ToString(dims)));
    const auto layout = vision::ImageLayout::Guess(dims);
    if (layout && (kFloatTypes.contains(type) || type == DataType::kUint8)) {
      found.push_back({&input, type, *layout});
    }
  }
  // Beside a batch of images, fewer axes are rather a mask or a list of points.
  const auto is_lesser = [](const PixelInput& input) { return input.layout.dims.size() < 4; };
  if (!std::ranges::all_of(found, is_lesser)) std::erase_if(found, is_lesser);
  if (found.size() == 1) return found.front();
  return Invalid(
      "the model needs exactly one input of grey or RGB images, as floats or UINT8; it has %s",
      descriptions.empty() ? "no inputs" : absl::StrJoin(descriptions, ", "));
}

// Leaves a size of 0 only if each image is to keep its own.
absl::Status SettleSize(const vision::ImageLayout& layout, ImageInput& image) {
  const Dim height = layout.extent('H');
  const Dim width = layout.extent('W');
  if (image.height == 0 && image.width == 0) {
    const int64_t fallback = image.imagenet ? kImageNetSide : 0;
    image.height = height.is_number() ? height.number() : fallback;
    image.width = width.is_number() ? width.number() : fallback;
  }
  if ((image.height == 0) != (image.width == 0) || (image.height == 0 && !image.fit.empty())) {
    return Invalid("its shape %s leaves the size open; give one, as in --image-input 224x224",
                   ToString(layout.dims));
  }
  if (Conflict(height, image.height) || Conflict(width, image.width)) {
    return Invalid("its shape %s cannot hold images that are %d high and %d wide",
                   ToString(layout.dims), image.height, image.width);
  }
  return absl::OkStatus();
}

// Leaves neither list empty, unless the input is UINT8.
absl::Status SettleScaling(const PixelInput& input, ImageInput& image) {
  if (input.type == DataType::kUint8) {
    if (image.mean.empty() && image.deviation.empty()) return absl::OkStatus();
    return Invalid("--mean and --deviation do not apply to UINT8");
  }
  const int64_t channels = input.layout.extent('C').number();
  if (image.imagenet && channels == 1 && (image.mean.empty() || image.deviation.empty())) {
    return Invalid("it is grey, and ImageNet's values are for RGB; add --mean and --deviation");
  }
  const auto ordered = [&](float red, float green, float blue) {
    return image.bgr ? Floats{blue, green, red} : Floats{red, green, blue};
  };
  if (image.mean.empty()) image.mean = image.imagenet ? ordered(0.485F, 0.456F, 0.406F) : Floats{0};
  if (image.deviation.empty()) {
    image.deviation = image.imagenet ? ordered(0.229F, 0.224F, 0.225F) : Floats{1};
  }
  for (const int64_t count : {std::ssize(image.mean), std::ssize(image.deviation)}) {
    if (count == 1 || count == channels) continue;
    return Invalid(
        "--mean and --deviation take one number, or one for each of %d channel(s), not %d",
        channels, count);
  }
  return absl::OkStatus();
}

// In nested graphs too, unless one has an input of that name.
void RenameUses(GraphProto& graph, const std::string& from, const std::string& to) {
  for (NodeProto& node : *graph.mutable_node()) {
    std::replace(node.mutable_input()->begin(), node.mutable_input()->end(), from, to);
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      const auto hides = [&](const ValueInfoProto& input) { return input.name() == from; };
      const auto& inputs = attribute.g().input();
      if (attribute.has_g() && std::none_of(inputs.begin(), inputs.end(), hides)) {
        RenameUses(*attribute.mutable_g(), from, to);
      }
    }
  }
  for (ValueInfoProto& output : *graph.mutable_output()) {
    if (output.name() == from) output.set_name(to);
  }
}

// Nodes that each read the one before. They are spelt alike in every opset.
class NodeChain {
 public:
  explicit NodeChain(std::string input) : input_(std::move(input)), last_(input_) {}

  void Add(std::string_view op_type, const Attributes& attributes) {
    NodeProto& node = NewNode(op_type, attributes);
    node.add_input(std::exchange(last_, node.output(0)));
  }
  void AddVision(std::string_view name, const Attributes& attributes) {
    Add(absl::StrFormat("%s.%s", vision::kDomain, name), attributes);
  }
  // Its extent is 1.
  void DropAxis(size_t axis) {
    const std::string zero = NewNode("Constant", {{"value_int", int64_t{0}}}).output(0);
    Add("Gather", {{"axis", static_cast<int64_t>(axis)}});
    nodes_.rbegin()->add_input(zero);
  }

  void PutInFrontOf(GraphProto& graph) && {
    RenameUses(graph, input_, last_);
    for (NodeProto& node : *graph.mutable_node()) *nodes_.Add() = std::move(node);
    graph.mutable_node()->Swap(&nodes_);
  }

 private:
  NodeProto& NewNode(std::string_view op_type, const Attributes& attributes) {
    NodeProto& node = *nodes_.Add();
    SetOperatorName(op_type, node);
    node.set_name(absl::StrFormat("%s/%d/%s", input_, nodes_.size(), node.op_type()));
    node.add_output(node.name());
    for (const auto& [name, value] : attributes) WriteAttribute(name, value, *node.add_attribute());
    return node;
  }

  const std::string input_;
  std::string last_;
  google::protobuf::RepeatedPtrField<NodeProto> nodes_;
};

Attributes DecodingAttributes(const ImageInput& image) {
  if (image.height == 0) return {};
  Attributes attributes = {{"height", image.height}, {"width", image.width}};
  if (!image.fit.empty()) {
    attributes["fit"] = image.fit;
  } else if (image.imagenet) {
    const auto side = static_cast<double>(std::max(image.height, image.width));
    attributes["fit"] = std::string("crop");
    attributes["shorter_side"] = int64_t{std::llround(side * kImageNetScaledSide / kImageNetSide)};
  }
  return attributes;
}

NodeChain StepsFor(const PixelInput& input, const ImageInput& image) {
  NodeChain chain(input.proto->name());
  chain.AddVision("DecodeImage", DecodingAttributes(image));
  if (image.bgr || input.layout.extent('C') == 1) {
    const std::string target = image.bgr ? "bgr" : "grey";
    chain.AddVision("ConvertColour", {{"source", std::string("rgb")}, {"target", target}});
  }
  const bool planar = input.type != DataType::kUint8;
  if (planar) {
    chain.AddVision("Normalise", {{"mean", image.mean}, {"deviation", image.deviation}});
    if (input.type != DataType::kFloat32)
      chain.Add("Cast", {{"to", static_cast<int64_t>(input.type)}});
  }
  if (!input.layout.has('C')) {
    chain.DropAxis(planar ? 1 : 3);
  } else if (planar == input.layout.axes.ends_with('C')) {
    chain.Add("Transpose", {{"perm", planar ? Ints{0, 2, 3, 1} : Ints{0, 3, 1, 2}}});
  }
  if (!input.layout.has('N')) chain.DropAxis(0);
  return chain;
}

// One string for each image of the batch.
void DeclareAsBytes(const PixelInput& input) {
  TypeProto::Tensor& declared = *input.proto->mutable_type()->mutable_tensor_type();
  TensorShapeProto::Dimension images;
  if (!input.layout.has('N')) {
    images.set_dim_value(1);
  } else if (declared.has_shape()) {
    images = declared.shape().dim(0);
  }
  declared.set_elem_type(static_cast<int32_t>(DataType::kBytes));
  declared.clear_shape();
  *declared.mutable_shape()->add_dim() = std::move(images);
}

void ImportVisionDomain(ModelProto& model) {
  for (const OperatorSetIdProto& opset : model.opset_import()) {
    if (opset.domain() == vision::kDomain) return;
  }
  OperatorSetIdProto& opset = *model.add_opset_import();
  opset.set_domain(std::string(vision::kDomain));
  opset.set_version(vision::kDomainVersion);
}

absl::Status AddImageSteps(ModelProto& model, ImageInput image) {
  SENNIT_ASSIGN_OR_RETURN(const PixelInput input, FindPixelInput(*model.mutable_graph()));
  const std::string context = "input '" + input.proto->name() + "'";
  if (image.bgr && input.layout.extent('C') == 1) {
    return Invalid("%s: it is grey, so --bgr does not apply", context);
  }
  SENNIT_RETURN_IF_ERROR(WithContext(SettleSize(input.layout, image), context));
  SENNIT_RETURN_IF_ERROR(WithContext(SettleScaling(input, image), context));
  StepsFor(input, image).PutInFrontOf(*model.mutable_graph());
  DeclareAsBytes(input);
  ImportVisionDomain(model);
  return absl::OkStatus();
}

}  // namespace
}  // namespace sennit::onnx

namespace sennit {

absl::StatusOr<std::string> WithImageInput(std::string_view model, const ImageInput& image) {
  onnx::ModelProto proto;
  SENNIT_RETURN_IF_ERROR(onnx::ParseMessage(model, "ONNX model", proto));
  SENNIT_RETURN_IF_ERROR(WithContext(onnx::AddImageSteps(proto, image), "cannot take images"));
  if (proto.ByteSizeLong() > INT_MAX) {
    return Invalid("the model would pass 2 GiB; save its weights as external data");
  }
  return proto.SerializeAsString();
}

}  // namespace sennit

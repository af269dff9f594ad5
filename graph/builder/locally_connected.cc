// ONNX has no such operator, so the layer gathers each position's patch and makes a stack of
// matrix products, one for each position.
#include <algorithm>
#include <utility>

#include "graph/builder/layers.h"
#include "graph/builder/parameter.h"

namespace sennit::builder {
namespace {

// The number of windows along an axis that is `extent` long, with its padding.
absl::StatusOr<int64_t> CountPositions(int64_t extent, int64_t kernel, int64_t stride) {
  SENNIT_RETURN_IF_ERROR(CheckPositiveOption("a kernel", kernel));
  SENNIT_RETURN_IF_ERROR(CheckPositiveOption("a stride", stride));
  if (kernel > extent) return Invalid("a kernel of %d does not fit in %d", kernel, extent);
  return ((extent - kernel) / stride) + 1;
}

// [positions, elements of a patch]: where each is in a row of shape `image`.
absl::StatusOr<Tensor> PatchIndices(const Shape& image, Size positions, Size kernel, Size stride) {
  const int64_t depth = image[0] * kernel.height * kernel.width;
  SENNIT_ASSIGN_OR_RETURN(
      Tensor indices,
      Tensor::Allocate(DataType::kInt64, {positions.height * positions.width, depth}));
  int64_t at = 0;
  for (int64_t& index : indices.elements<int64_t>()) {
    const int64_t position = at / depth;
    const int64_t tap = at++ % depth;
    const int64_t channel = tap / (kernel.height * kernel.width);
    const int64_t y =
        (position / positions.width * stride.height) + (tap / kernel.width % kernel.height);
    const int64_t x = (position % positions.width * stride.width) + (tap % kernel.width);
    index = (((channel * image[1]) + y) * image[2]) + x;
  }
  return indices;
}

absl::StatusOr<ValueId> Padded(Stream& stream, ValueId input, const Padding& padding) {
  const Ints pads = {0, 0, padding.before.height, padding.before.width,
                     0, 0, padding.after.height,  padding.after.width};
  if (std::ranges::min(pads) < 0) return Invalid("expected padding of 0 or more");
  if (std::ranges::max(pads) == 0) return input;
  return stream.AddNode("Pad", {input, stream.AddConstant("pads", Tensor::Vector(pads))}, {},
                        "pad");
}

absl::StatusOr<ValueId> EmitLocallyConnected(Stream& stream, ValueId input,
                                             const LocallyConnectedOptions& options) {
  const auto& [channels, kernel, stride, padding, weights, bias] = options;
  SENNIT_RETURN_IF_ERROR(ImageChannels(stream, input).status());
  SENNIT_RETURN_IF_ERROR(CheckPositiveOption("channels", channels));
  SENNIT_ASSIGN_OR_RETURN(input, Padded(stream, input, padding));
  SENNIT_ASSIGN_OR_RETURN(const Shape image, stream.RowShape(input));
  SENNIT_ASSIGN_OR_RETURN(const int64_t height,
                          CountPositions(image[1], kernel.height, stride.height));
  SENNIT_ASSIGN_OR_RETURN(const int64_t width,
                          CountPositions(image[2], kernel.width, stride.width));
  const Shape shape = {height, width, channels, image[0], kernel.height, kernel.width};
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  const int64_t depth = image[0] * kernel.height * kernel.width;
  SENNIT_ASSIGN_OR_RETURN(
      ValueId matrices,
      AddParameter(stream, weights,
                   {.role = "weights", .shape = shape, .spread = SpreadOfWeights(depth)}));
  SENNIT_ASSIGN_OR_RETURN(Tensor indices, PatchIndices(image, {height, width}, kernel, stride));

  const auto reshape = [&](ValueId value, const Ints& extents, const std::string& role) {
    return stream.AddNode(
        "Reshape", {value, stream.AddConstant(role + "_shape", Tensor::Vector(extents))}, {}, role);
  };
  const auto transpose = [&](ValueId value, Ints order, std::string_view role) {
    return stream.AddNode("Transpose", {value}, {{"perm", std::move(order)}}, role);
  };
  matrices = transpose(reshape(matrices, {height * width, channels, depth}, "stack"), {0, 2, 1},
                       "matrices");
  const ValueId rows = stream.AddNode("Flatten", {input}, {}, "flatten");
  const ValueId patches =
      stream.AddNode("Gather", {rows, stream.AddConstant("indices", std::move(indices))},
                     {{"axis", int64_t{1}}}, "patches");
  const ValueId sums =
      stream.AddNode("MatMul", {transpose(patches, {1, 0, 2}, "by_position"), matrices});
  const ValueId result =
      reshape(transpose(sums, {1, 2, 0}, "by_channel"), {0, channels, height, width}, "image");
  if (std::holds_alternative<std::monostate>(bias)) return result;
  SENNIT_ASSIGN_OR_RETURN(
      const ValueId offsets,
      AddParameter(stream, bias, {.role = "bias", .shape = {channels, height, width}}));
  return stream.AddNode("Add", {result, offsets}, {}, "add_bias");
}

}  // namespace

Layer LocallyConnected(LocallyConnectedOptions options) {
  return Stream::MakeUnary("LocallyConnected",
                           [options = std::move(options)](Stream& stream, ValueId input) {
                             return EmitLocallyConnected(stream, input, options);
                           });
}

}  // namespace sennit::builder

#include "compute/lowering/channels_last.h"

#include <algorithm>
#include <numeric>

namespace sennit {
namespace {

constexpr TypeSet kImageTypes{DataType::kFloat32, DataType::kFloat16};

TensorInfo InOnnxLayout(const TensorInfo& info) {
  return {.type = info.type, .dims = Permute(*info.dims, ToChannelsFirst(info.dims->size()))};
}

}  // namespace

Ints ToChannelsLast(size_t rank) {
  Ints permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::rotate(permutation.begin() + 1, permutation.begin() + 2, permutation.end());
  return permutation;
}

Ints ToChannelsFirst(size_t rank) {
  Ints permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::rotate(permutation.begin() + 1, permutation.end() - 1, permutation.end());
  return permutation;
}

// A node's inputs as the wrapped operator expects them.
class ChannelsLast::OnnxInputs {
 public:
  OnnxInputs(const ShapeContext& context, const std::vector<size_t>& image_inputs) {
    for (size_t i = 0; i < context.input_count(); ++i) {
      infos_.push_back(context.has(i) ? &context.info(i) : nullptr);
    }
    images_.reserve(image_inputs.size());
    for (const size_t i : image_inputs) {
      if (context.has(i)) infos_[i] = &images_.emplace_back(InOnnxLayout(context.info(i)));
    }
  }

  ShapeContext With(TensorInfo& output) const { return {infos_, {&output, 1}}; }

 private:
  std::vector<TensorInfo> images_;
  std::vector<const TensorInfo*> infos_;
};

absl::Status ChannelsLast::InferShapes(ShapeContext& context) const {
  const OnnxInputs inputs(context, image_inputs_);
  TensorInfo output{.type = context.output(0).type};
  ShapeContext onnx = inputs.With(output);
  SENNIT_RETURN_IF_ERROR(op_->InferShapes(onnx));
  if (output.dims) context.SetDims(0, Permute(*output.dims, ToChannelsLast(output.dims->size())));
  return absl::OkStatus();
}

double ChannelsLast::Flops(const ShapeContext& context) const {
  TensorInfo output = InOnnxLayout(context.output(0));
  return op_->Flops(OnnxInputs(context, image_inputs_).With(output));
}

const OperatorSchema& ChannelsLastConvSchema() {
  static const OperatorSchema kSchema{.name = kChannelsLastConv,
                                      .types = kImageTypes,
                                      .inputs = {kData, kData, Optional(kData), Optional(kData)}};
  return kSchema;
}

const OperatorSchema& ChannelsLastConvTransposeSchema() {
  static const OperatorSchema kSchema{.name = kChannelsLastConvTranspose,
                                      .types = kImageTypes,
                                      .inputs = {kData, kData, Optional(kData)}};
  return kSchema;
}

const OperatorSchema& ChannelsLastPoolSchema() {
  static const OperatorSchema kSchema{.name = kChannelsLastPool, .types = kImageTypes};
  return kSchema;
}

}  // namespace sennit

#include "compute/image/decode.h"

#include "compute/reference/vision/families.h"
#include "compute/reference/vision/scaling.h"
#include "graph/core/bytes_tensor.h"
#include "graph/ops/vision/decode.h"

namespace sennit::reference {
namespace {

// Decodes a file, framed if the operator says so, as [1,H,W,3].
absl::StatusOr<Tensor> DecodeOneImage(const vision::DecodeImage& op, std::string_view file) {
  SENNIT_ASSIGN_OR_RETURN(Tensor pixels, image::Decode(file, op.max_pixels));
  if (!op.framing) return pixels;
  SENNIT_ASSIGN_OR_RETURN(
      Tensor framed, Tensor::Allocate(DataType::kUint8, {1, op.framing->height, op.framing->width,
                                                         vision::DecodeImage::kOutputChannels}));
  SENNIT_RETURN_IF_ERROR(FrameImages(*op.framing, pixels, framed));
  return framed;
}

absl::Status RunDecodeImage(const vision::DecodeImage& op, const Call& call) {
  const int64_t count = call.inputs[0].element_count();
  Tensor& output = call.outputs[0];
  if (count == 0) {
    SENNIT_ASSIGN_OR_RETURN(
        output, call.allocate(DataType::kUint8, {0, op.framing ? op.framing->height : 1,
                                                 op.framing ? op.framing->width : 1,
                                                 vision::DecodeImage::kOutputChannels}));
  }
  int64_t index = 0;
  for (const std::string_view file : BytesElements(call.inputs[0].bytes().data(), count)) {
    const absl::StatusOr<Tensor> pixels = DecodeOneImage(op, file);
    if (!pixels.ok()) return image::AboutImage(pixels.status(), index, count);
    Shape shape = pixels->shape();
    shape[vision::kImages] = count;
    if (index == 0) {
      SENNIT_ASSIGN_OR_RETURN(output, call.allocate(DataType::kUint8, shape));
    } else if (shape != output.shape()) {
      return Invalid(
          "image %d is %d wide and %d high, but image 0 is %d and %d; to take mixed sizes, the "
          "model must set 'height' and 'width'",
          index, shape[vision::kWidth], shape[vision::kHeight], output.shape()[vision::kWidth],
          output.shape()[vision::kHeight]);
    }
    std::ranges::copy(pixels->bytes(), &output.bytes()[index++ * pixels->element_count()]);
  }
  return absl::OkStatus();
}

}  // namespace

void AddVisionDecode(Implementations& implementations) {
  implementations.Add(vision::kDecodeImage, RunDecodeImage);
}

}  // namespace sennit::reference

#include "compute/reference/vision/scaling.h"

#include "compute/image/taps.h"
#include "compute/reference/families.h"
#include "compute/reference/vision/families.h"
#include "compute/reference/vision/image_view.h"

namespace sennit::reference {
namespace {

int64_t ApplyTaps(const image::Taps& taps, int64_t position, const auto& source) {
  int64_t sum = taps.rounding;
  for (int64_t k = 0; k < taps.count; ++k) {
    sum += int64_t{taps.weights[position * taps.count + k]} * source(taps.first[position] + k);
  }
  return std::min<int64_t>(sum >> image::Taps::kBits, UINT8_MAX);
}

absl::Status RunReframe(const vision::Reframe& op, const Call& call) {
  return FrameImages(op.framing, call.inputs[0], call.outputs[0]);
}

}  // namespace

absl::Status FrameImages(const vision::Framing& framing, const Tensor& images,
                         const Tensor& output) {
  const ImageView<uint8_t> source(images);
  const image::ScalingTaps taps(framing, source.height, source.width);
  const vision::AxisFit& rows = taps.fit.rows;
  const vision::AxisFit& columns = taps.fit.columns;
  SENNIT_ASSIGN_OR_RETURN(const Tensor halfway,
                          Tensor::Allocate(DataType::kUint8, {source.images, source.height,
                                                              columns.count, source.channels}));
  const ImageView<uint8_t> across(halfway);
  across.Fill([&](int64_t n, int64_t y, int64_t x, int64_t channel) {
    return ApplyTaps(taps.across, x, [&](int64_t i) { return source.at(n, y, i, channel); });
  });
  ImageView<uint8_t>(output).Fill([&](int64_t n, int64_t y, int64_t x, int64_t channel) -> int64_t {
    y -= rows.offset;
    x -= columns.offset;
    if (y < 0 || y >= rows.count || x < 0 || x >= columns.count) return framing.pad_value;
    return ApplyTaps(taps.down, y, [&](int64_t i) { return across.at(n, i, x, channel); });
  });
  return absl::OkStatus();
}

void AddVisionScaling(Implementations& implementations) {
  AddEach(implementations,
          {"ai.sennit.vision.Scale", "ai.sennit.vision.Crop", "ai.sennit.vision.Letterbox"},
          RunReframe);
}

}  // namespace sennit::reference

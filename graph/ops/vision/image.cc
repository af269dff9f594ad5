#include "graph/ops/vision/image.h"

namespace sennit::vision {

absl::Status CheckImage(const ShapeContext& context, size_t input, int64_t channels) {
  const Dims& dims = context.dims(input);
  if (dims.size() != 4) {
    return Invalid("expected input %d to be images of shape [N,H,W,C], got %s", input,
                   ToString(dims));
  }
  const auto outside = [&](ImageAxis axis, int64_t most) {
    return dims[axis].is_number() && (dims[axis].number() < 1 || dims[axis].number() > most);
  };
  if (channels != 0 && Conflict(dims[kChannels], channels)) {
    return Invalid("expected input %d to have %d channel(s) on its last axis, got %s", input,
                   channels, ToString(dims));
  }
  if (outside(kChannels, kMaxChannels)) {
    return Invalid("expected input %d to have 1 to %d channels on its last axis, got %s", input,
                   kMaxChannels, ToString(dims));
  }
  if (outside(kHeight, kMaxExtent) || outside(kWidth, kMaxExtent)) {
    return Invalid("expected input %d to have a height and width from 1 to %d, got %s", input,
                   kMaxExtent, ToString(dims));
  }
  return absl::OkStatus();
}

int64_t ReadInt(AttributeReader& attributes, std::string_view name, int64_t least, int64_t most,
                std::optional<int64_t> fallback) {
  const int64_t value =
      fallback ? attributes.Get<int64_t>(name, *fallback) : attributes.Require<int64_t>(name);
  if (value >= least && value <= most) return value;
  attributes.Fail(Invalid("expected '%s' from %d to %d, got %d", name, least, most, value));
  return least;
}

Border Border::Read(AttributeReader& attributes) {
  const auto mode = attributes.Choice<Mode>("border", {{"replicate", Mode::kReplicate},
                                                       {"constant", Mode::kConstant},
                                                       {"reflect", Mode::kReflect}});
  if (mode != Mode::kConstant && attributes.Find<int64_t>("border_value")) {
    attributes.Fail(Invalid("'border_value' needs a 'border' of 'constant'"));
  }
  return {mode, static_cast<uint8_t>(ReadInt(attributes, "border_value", 0, UINT8_MAX, 0))};
}

}  // namespace sennit::vision

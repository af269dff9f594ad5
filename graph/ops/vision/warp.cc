#include "graph/ops/vision/warp.h"

#include "graph/ops/vision/families.h"

namespace sennit::vision {
namespace {

// `dims` are those of one image's transform.
absl::Status CheckWarpTransform(Warp::Kind kind, std::span<const Dim> dims, size_t rank,
                                const Dims& whole) {
  if (kind != Warp::Kind::kRemap) {
    const int64_t rows = kind == Warp::Kind::kAffine ? 2 : 3;
    if (dims.size() == rank && !Conflict(dims[0], rows) && !Conflict(dims[1], 3)) {
      return absl::OkStatus();
    }
    return Invalid("expected a matrix of shape [%d,3] or [N,%d,3], got %s", rows, rows,
                   ToString(whole));
  }
  if (dims.size() != rank || Conflict(dims[2], 2)) {
    return Invalid("expected a map of shape [H,W,2] or [N,H,W,2], got %s", ToString(whole));
  }
  for (const Dim extent : dims.first(2)) {
    if (extent.is_number() && (extent.number() < 1 || extent.number() > kMaxExtent)) {
      return Invalid("expected the map to have a height and width from 1 to %d, got %s", kMaxExtent,
                     ToString(whole));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Warp::Warp(Kind kind, AttributeReader& attributes)
    : kind(kind),
      bilinear(attributes.Choice<bool>("interpolation", {{"bilinear", true}, {"nearest", false}})),
      border(Border::Read(attributes)) {
  if (kind == Kind::kRemap) return;
  if (attributes.Find<int64_t>("height")) height = ReadInt(attributes, "height", 1, kMaxExtent);
  if (attributes.Find<int64_t>("width")) width = ReadInt(attributes, "width", 1, kMaxExtent);
}

absl::Status Warp::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  Dims dims = context.dims(0);
  const Dims& transform = context.dims(1);
  const bool per_image = IsPerImage(1, transform.size());
  const std::span<const Dim> each = std::span(transform).subspan(per_image ? 1 : 0);
  SENNIT_RETURN_IF_ERROR(CheckWarpTransform(kind, each, shared_rank(), transform));
  if (per_image) {
    if (Conflict(dims[kImages], transform[0])) {
      return Invalid("expected input 1 to be shared, or to have the same N as images %s, got %s",
                     ToString(dims), ToString(transform));
    }
    dims[kImages] = Merge(dims[kImages], transform[0]);
  }
  if (kind == Kind::kRemap) {
    dims[kHeight] = each[0];
    dims[kWidth] = each[1];
  }
  if (height != 0) dims[kHeight] = height;
  if (width != 0) dims[kWidth] = width;
  context.SetDims(0, dims);
  return absl::OkStatus();
}

double Warp::Flops(const ShapeContext& context) const {
  const double elements = Operator::Flops(context);
  const double pixels = elements / static_cast<double>(context.dims(0)[kChannels].number());
  return (pixels * (kind == Kind::kPerspective ? 16 : 8)) + (elements * (bilinear ? 8 : 1));
}

void AddWarpSchemas(ops::Schemas& schemas) {
  const auto add = [&](std::string_view name, auto create) {
    schemas.push_back({.name = name,
                       .types = {DataType::kUint8},
                       .inputs = {kData, Of(DataType::kFloat32)},
                       .create = create});
  };
  add("ai.sennit.vision.Remap", Create<Warp, Warp::Kind::kRemap>);
  add("ai.sennit.vision.WarpAffine", Create<Warp, Warp::Kind::kAffine>);
  add("ai.sennit.vision.WarpPerspective", Create<Warp, Warp::Kind::kPerspective>);
}

}  // namespace sennit::vision

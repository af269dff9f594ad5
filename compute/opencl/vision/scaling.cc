#include "compute/image/taps.h"
#include "compute/opencl/vision/families.h"

namespace sennit::opencl {
namespace {

void BuildReframe(KernelBuilder& builder, const KernelRequest& request) {
  const vision::Framing& framing = request.node.as<vision::Reframe>()->framing;
  const vision::ImageShape source(request.shape(0));
  const vision::ImageShape output(request.output_shape());
  const image::ScalingTaps taps(framing, source.height, source.width);
  const auto& [rows, columns] = taps.fit;
  const int64_t kept_bytes = columns.count * source.channels;
  const int64_t halfway_bytes = source.images * source.height * kept_bytes;
  if (halfway_bytes > INT32_MAX) {
    return builder.Fail(Unsupported("the images are too large to scale on a device"));
  }
  const auto upload = [&](const auto& table) {
    return builder.Upload(std::as_bytes(std::span(table)));
  };
  ProgramSpec program({"vision/scaling.cl"});
  program.Define("WEIGHT_BITS", image::Taps::kBits);
  const Scratch halfway = builder.AddScratch(halfway_bytes);
  builder.LaunchEach(
      program, "scale_across", halfway_bytes,
      {Input{0}, halfway, upload(taps.across.first), upload(taps.across.weights), taps.across.count,
       taps.across.rounding, halfway_bytes, source.width, columns.count, source.channels});
  const int64_t count = output.images * output.image_elements();
  builder.LaunchEach(
      program, "scale_down", count,
      {halfway, Output{}, upload(taps.down.first), upload(taps.down.weights), taps.down.count,
       taps.down.rounding, count, source.height, output.height, output.row_elements(), rows.offset,
       columns.offset * source.channels, rows.count, kept_bytes, framing.pad_value});
}

bool SupportsReframe(const Graph& /*graph*/, const Node& node) {
  return node.as<vision::Reframe>() != nullptr;
}

void ProposeReframe(const KernelRequest& request, const DeviceInfo& /*device*/,
                    Candidates& candidates) {
  if (!SupportsReframe(request.graph, request.node)) return;
  candidates.push_back({"scale", [&](KernelBuilder& builder) { BuildReframe(builder, request); }});
}

}  // namespace

const Family kScalingFamily = {SupportsReframe, ProposeReframe};

}  // namespace sennit::opencl

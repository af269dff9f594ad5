#include "compute/opencl/vision/pixel.h"

#include "compute/opencl/vision/families.h"
#include "graph/ops/vision/pixel.h"

namespace sennit::opencl {
namespace {

constexpr std::string_view kPixelSource = "vision/pixel.cl";

void BuildPixelArithmetic(const KernelRequest& request, KernelBuilder& builder) {
  const auto& op = *request.node.as<vision::PixelArithmetic>();
  const size_t other = request.inputs.size() - 1;
  const Shape a = request.shape(0);
  const Shape b = request.shape(other);
  builder.LaunchEach({kPixelSource}, "combine", ElementCount(a),
                     {Input{0}, Input{other}, Output{}, ElementCount(a), a.back() / b.back(),
                      ElementCount(b), static_cast<int>(op.function), op.scale});
}

void BuildThreshold(const KernelRequest& request, KernelBuilder& builder) {
  const auto& op = *request.node.as<vision::Threshold>();
  const vision::ImageShape shape(request.shape(0));
  if (op.mode != vision::Threshold::Mode::kRange) {
    std::array<uint8_t, vision::kByteLevels> table{};
    for (size_t level = 0; level < table.size(); ++level) table[level] = op.Apply(level);
    return LaunchLookup(builder, shape, builder.Upload(std::as_bytes(std::span(table))), 1);
  }
  uint32_t lower = 0;
  uint32_t upper = 0;
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    lower |= uint32_t{op.least(channel)} << (8 * channel);
    upper |= uint32_t{op.greatest(channel)} << (8 * channel);
  }
  const int64_t pixels = ElementCount(request.output_shape());
  builder.LaunchEach({kPixelSource}, "mask_range", pixels,
                     {Input{0}, Output{}, pixels, shape.channels, lower, upper, op.value});
}

void BuildLookup(const KernelRequest& request, KernelBuilder& builder) {
  LaunchLookup(builder, vision::ImageShape(request.shape(0)), Input{1},
               ElementCount(request.shape(1)) / vision::kByteLevels);
}

void BuildPolar(const KernelRequest& request, KernelBuilder& builder) {
  const int64_t count = ElementCount(request.shape(0));
  const auto measure = static_cast<int>(request.node.as<vision::Polar>()->measure);
  builder.LaunchEach({kPixelSource}, "polar", count,
                     {Input{0}, Input{1}, Output{}, count, measure});
}

// Null for a node of another family.
decltype(&BuildLookup) FindPixelBuild(const Node& node) {
  if (node.as<vision::PixelArithmetic>()) return BuildPixelArithmetic;
  if (node.as<vision::Threshold>()) return BuildThreshold;
  if (node.as<vision::Lookup>()) return BuildLookup;
  if (node.as<vision::Polar>()) return BuildPolar;
  return nullptr;
}

}  // namespace

void LaunchLookup(KernelBuilder& builder, const vision::ImageShape& shape, Argument tables,
                  int64_t table_count) {
  const int64_t count = shape.images * shape.image_elements();
  builder.LaunchEach({kPixelSource}, "look_up", count,
                     {Input{0}, std::move(tables), Output{}, count, shape.image_elements(),
                      shape.channels, table_count});
}

const Family kPixelFamily = {
    [](const Graph& /*graph*/, const Node& node) { return FindPixelBuild(node) != nullptr; },
    [](const KernelRequest& request, const DeviceInfo& /*device*/, Candidates& candidates) {
      const auto build = FindPixelBuild(request.node);
      if (build == nullptr) return;
      candidates.push_back(
          {"per pixel", [build, &request](KernelBuilder& builder) { build(request, builder); }});
    }};

}  // namespace sennit::opencl

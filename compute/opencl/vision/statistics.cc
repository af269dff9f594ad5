#include "graph/ops/vision/statistics.h"

#include "compute/opencl/vision/families.h"
#include "compute/opencl/vision/pixel.h"

namespace sennit::opencl {
namespace {

class StatisticsLaunches {
 public:
  StatisticsLaunches(const KernelRequest& request, const DeviceInfo& device, KernelBuilder& builder)
      : builder_(builder),
        shape_(request.shape(0)),
        plane_count_(shape_.images * shape_.channels),
        items_(std::min<size_t>(kMostItems, device.largest_group)) {
    program_.Define("MOST_ITEMS", kMostItems);
  }

  void Build(const Node& node) {
    if (const auto* histogram = node.as<vision::Histogram>()) {
      FromCounts("fill_bins", {Output{}, histogram->bins});
    } else if (node.as<vision::Equalise>()) {
      const Scratch tables = builder_.AddScratch(plane_count_ * vision::kByteLevels);
      FromCounts("equalising_tables", {tables});
      LaunchLookup(builder_, shape_, tables, plane_count_);
    } else if (node.as<vision::MeanDeviation>()) {
      FromCounts("mean_deviation", {Output{0}, Output{1}});
    } else if (node.as<vision::MinMax>()) {
      FromCounts("min_max", {Input{0}, Output{0}, Output{1}, Output{2}, Output{3}});
    } else {
      Integrate();
    }
  }

 private:
  static constexpr int64_t kMostItems = 128;
  static constexpr int64_t kLeastPartPixels = 8192;
  static constexpr int64_t kMostParts = 256;

  // As in statistics.cl.
  struct Planes {
    cl_int pixels, width, channels, parts, part_pixels;
  };

  void LaunchGroups(std::string_view function, size_t groups, std::vector<Argument> arguments) {
    builder_.Launch(program_, function, {groups}, {items_}, std::move(arguments));
  }

  // Counts the levels, then runs `function` on each plane's counts and `arguments`.
  void FromCounts(std::string_view function, std::vector<Argument> arguments) {
    const int64_t pixels = shape_.height * shape_.width;
    const int64_t part_pixels = std::max(kLeastPartPixels, DivideUp(pixels, kMostParts));
    const int64_t parts = DivideUp(pixels, part_pixels);
    const Argument planes =
        Argument::Bits(Planes{static_cast<cl_int>(pixels), static_cast<cl_int>(shape_.width),
                              static_cast<cl_int>(shape_.channels), static_cast<cl_int>(parts),
                              static_cast<cl_int>(part_pixels)});
    const Scratch counts = builder_.AddScratch(plane_count_ * parts * sizeof(vision::LevelCounts));
    LaunchGroups("count_levels", plane_count_ * parts, {Input{0}, planes, counts});
    arguments.insert(arguments.begin(), {counts, planes});
    LaunchGroups(function, plane_count_, std::move(arguments));
  }

  void Integrate() {
    const int64_t stride = shape_.row_elements() + shape_.channels;
    const int64_t columns = shape_.images * stride;
    builder_.LaunchEach(program_, "sum_columns", columns,
                        {Input{0}, Output{}, columns, shape_.height, stride, shape_.channels});
    LaunchGroups("sum_rows", plane_count_ * (shape_.height + 1),
                 {Output{}, shape_.width + 1, shape_.channels});
  }

  KernelBuilder& builder_;
  // The first file has the exact division.
  ProgramSpec program_{"integer/bytes.cl", "vision/statistics.cl"};
  vision::ImageShape shape_;
  int64_t plane_count_;
  size_t items_;
};

}  // namespace

const Family kStatisticsFamily = {
    [](const Graph& /*graph*/, const Node& node) {
      return node.as<vision::Statistic>() != nullptr;
    },
    [](const KernelRequest& request, const DeviceInfo& device, Candidates& candidates) {
      if (request.node.as<vision::Statistic>() == nullptr) return;
      candidates.push_back({"image statistics", [&request, &device](KernelBuilder& builder) {
                              StatisticsLaunches(request, device, builder).Build(request.node);
                            }});
    }};

}  // namespace sennit::opencl

#include "compute/opencl/reduction/lines.h"

#include <algorithm>
#include <bit>

#include "compute/opencl/lanes.h"

namespace sennit::opencl::reduction {
namespace {

// The exponent of the least power of two that holds `count`, up to `limit`.
int BitsFor(int64_t count, int64_t limit) {
  return std::countr_zero(std::bit_ceil<uint64_t>(std::min(count, limit)));
}

}  // namespace

LineShape LineShape::Around(std::span<const int64_t> shape, size_t begin, size_t end) {
  return {ElementCount(shape.first(begin)), ElementCount(shape.subspan(begin, end - begin)),
          ElementCount(shape.subspan(end))};
}

int64_t LineShape::widest() const { return LaneWidth(inner == 1 ? extent : inner); }

Lines::Lines(const LineShape& shape, int64_t width, Spread spread, const DeviceInfo& device)
    : group_size_(spread.group_size), lanes_share_line_(width > 1 && shape.inner == 1) {
  // Neighbouring work-items read a cache line between them.
  constexpr int64_t kRunElements = 32;
  constexpr int64_t kGroupsPerUnit = 4;
  // A second launch pays only if it saves each work-item this many reads.
  constexpr int64_t kStepsWorthCutting = 32;
  const int64_t extent = lanes_share_line_ ? shape.extent / width : shape.extent;
  layout_.extent = extent;
  layout_.inner = lanes_share_line_ ? 1 : shape.inner / width;
  layout_.count = shape.outer * layout_.inner;
  layout_.column_bits = BitsFor(layout_.inner, std::min(kRunElements / width, group_size_));
  layout_.part_bits = BitsFor(DivideUp(extent, spread.steps), group_size_ >> layout_.column_bits);

  const int64_t steps = extent >> layout_.part_bits;
  int64_t chunks = 1;
  if (steps > kStepsWorthCutting && layout_.count > 0) {
    chunks =
        std::min(DivideUp(device.compute_units * kGroupsPerUnit, groups()), steps / spread.steps);
  }
  layout_.chunk_length = DivideUp(extent, chunks);
  layout_.chunks = chunks == 1 ? 1 : DivideUp(extent, layout_.chunk_length);
}

void Lines::Launch(KernelBuilder& builder, ProgramSpec program, std::string_view function,
                   std::vector<Argument> arguments) const {
  program.Define("GROUP_SIZE", group_size_).Define("LANES_SHARE_LINE", lanes_share_line_ ? 1 : 0);
  arguments.insert(arguments.begin(), Argument::Bits(layout_));
  builder.Launch(program, function, {static_cast<size_t>(groups()), static_cast<size_t>(chunks())},
                 {static_cast<size_t>(group_size_)}, std::move(arguments));
}

void ProposeSpreads(std::string_view name, const LineShape& shape, const DeviceInfo& device,
                    Candidates& candidates,
                    const std::function<void(KernelBuilder& builder, Spread spread)>& build) {
  const auto add = [&](Spread spread) {
    candidates.push_back({absl::StrFormat("%s %dx%d", name, spread.group_size, spread.steps),
                          [build, spread](KernelBuilder& builder) { build(builder, spread); }});
  };
  const auto largest = static_cast<int64_t>(std::bit_floor(device.largest_group));
  // Small groups wait less at barriers. On an H100 they win for as long as they have few reads
  // each.
  constexpr int64_t kShortLineElements = 2048;
  const bool is_short = shape.inner == 1 && shape.extent <= kShortLineElements;
  if (largest >= 256 && !is_short) add({256, 4});
  for (const int64_t steps : {4, 12}) add({std::min<int64_t>(largest, 64), steps});
  if (largest >= 256 && is_short) add({256, 4});
}

}  // namespace sennit::opencl::reduction

// How work-items share the lines of a tensor that are each summarised. See lines.cl.
#pragma once

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl::reduction {

// A tensor as [outer, extent, inner]. A line runs along the middle axis.
struct LineShape {
  // Around the axes from `begin` up to `end`.
  static LineShape Around(std::span<const int64_t> shape, size_t begin, size_t end);

  // The most elements that can be read at a time.
  int64_t widest() const;

  int64_t outer;
  int64_t extent;
  int64_t inner;
};

// What candidates differ in.
struct Spread {
  // A power of two.
  int64_t group_size;
  // How many reads a work-item should make, if the group is large enough.
  int64_t steps;
};

class Lines {
 public:
  // A work-item reads `width` elements at a time: of one line if `shape.inner` is 1, and otherwise
  // of as many neighbouring lines.
  Lines(const LineShape& shape, int64_t width, Spread spread, const DeviceInfo& device);

  // Where lines are few and long, each is cut into chunks, which go to different groups.
  int64_t chunks() const { return layout_.chunks; }

  // Passes the layout before `arguments`.
  void Launch(KernelBuilder& builder, ProgramSpec program, std::string_view function,
              std::vector<Argument> arguments) const;

 private:
  // `Lines` in lines.cl.
  struct Layout {
    cl_int count, extent, inner, column_bits, part_bits, chunk_length, chunks;
  };

  int64_t groups() const { return DivideUp(layout_.count, group_size_ >> layout_.part_bits); }

  Layout layout_{};
  int64_t group_size_;
  bool lanes_share_line_;
};

// Adds a candidate for each spread that is worth trying on `shape`.
void ProposeSpreads(std::string_view name, const LineShape& shape, const DeviceInfo& device,
                    Candidates& candidates,
                    const std::function<void(KernelBuilder& builder, Spread spread)>& build);

}  // namespace sennit::opencl::reduction

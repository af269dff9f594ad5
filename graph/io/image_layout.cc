#include "graph/io/image_layout.h"

#include <algorithm>

namespace sennit::vision {

std::optional<ImageLayout> ImageLayout::Guess(const Dims& dims) {
  const auto suits = [](char axis, Dim dim) {
    if (axis == 'C') return dim == 1 || dim == 3;
    return axis == 'N' || !dim.is_number() || dim.number() > 1;
  };
  for (const std::string_view axes : {"NCHW", "NHWC", "CHW", "HWC", "NHW"}) {
    if (std::ranges::equal(axes, dims, suits)) return ImageLayout{axes, dims};
  }
  const std::string_view plain = "HW";
  // With a free axis, two axes are a batch of vectors.
  if (std::ranges::equal(plain, dims, suits) && std::ranges::all_of(dims, &Dim::is_number)) {
    return ImageLayout{plain, dims};
  }
  // Hugging Face's exporter leaves even the channels free.
  if (dims.size() == 4 && !dims[1].is_number() && suits('H', dims[2]) && suits('W', dims[3])) {
    return ImageLayout{"NCHW", {dims[0], 3, dims[2], dims[3]}};
  }
  return std::nullopt;
}

}  // namespace sennit::vision

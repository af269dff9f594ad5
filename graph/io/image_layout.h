// Tells from its shape how a model's input holds an image.
#pragma once

#include <optional>
#include <string_view>

#include "graph/core/dim.h"

namespace sennit::vision {

struct ImageLayout {
  // Empty unless the shape could be that of grey or RGB images.
  static std::optional<ImageLayout> Guess(const Dims& dims);

  bool has(char axis) const { return axes.find(axis) != std::string_view::npos; }
  // 1 for an axis that it lacks.
  Dim extent(char axis) const { return has(axis) ? dims[axes.find(axis)] : Dim(1); }

  // "NCHW", "NHWC", "CHW", "HWC", "NHW" or "HW".
  std::string_view axes;
  // The channels' is a number: 3 where the model leaves it free.
  Dims dims;
};

}  // namespace sennit::vision

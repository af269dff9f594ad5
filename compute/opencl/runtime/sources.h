// The .cl files, as the build embedded them.
#pragma once

#include <span>
#include <string_view>

namespace sennit::opencl {

struct Source {
  // From compute/opencl/.
  std::string_view path;
  std::string_view text;
};

std::span<const Source> EmbeddedSources();

}  // namespace sennit::opencl

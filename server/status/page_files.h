// The files in page/, which embed.cmake puts into the program.
#pragma once

#include <span>
#include <string_view>

namespace sennit::server {

struct PageFile {
  std::string_view name;
  std::string_view text;
};

std::span<const PageFile> PageFiles();

}  // namespace sennit::server

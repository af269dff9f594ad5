// Telling whether files have changed, without reading them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

namespace sennit::server {

// A digest of what was added to it, which means nothing outside this process.
class Stamp {
 public:
  bool operator==(const Stamp&) const = default;

  void AddText(std::string_view text);
  void AddStamp(Stamp other);
  // A file, or all that is in a folder, through links: names, inodes, sizes and times of change.
  // Renaming the folder changes nothing.
  void AddFiles(const std::filesystem::path& path);

 private:
  size_t digest_ = 0;
};

}  // namespace sennit::server

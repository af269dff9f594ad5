#include "server/repository/stamp.h"

#include <sys/stat.h>

#include <deque>
#include <functional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sennit::server {

void Stamp::AddText(std::string_view text) {
  digest_ = std::hash<std::string>()(absl::StrCat(digest_, " ").append(text));
}

void Stamp::AddStamp(Stamp other) { AddText(absl::StrCat(other.digest_)); }

void Stamp::AddFiles(const std::filesystem::path& path) {
  // Links may lead in a circle.
  std::set<std::pair<dev_t, ino_t>> folders;
  for (std::deque<std::filesystem::path> pending = {path}; !pending.empty(); pending.pop_front()) {
    struct stat file{};
    if (stat(pending.front().c_str(), &file) != 0) continue;
    if (!S_ISDIR(file.st_mode)) {
      // Unlike the time of modification, no copying tool can set this one back.
      AddText(absl::StrCat(file.st_ino, " ", file.st_size, " ", file.st_ctim.tv_sec, " ",
                           file.st_ctim.tv_nsec));
      continue;
    }
    if (!folders.emplace(file.st_dev, file.st_ino).second) continue;
    std::set<std::filesystem::path> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(pending.front(), error), end;
         !error && entry != end; entry.increment(error)) {
      // Kubernetes keeps a volume's files in "..data", and links to them.
      if (!entry->path().filename().string().starts_with("..")) entries.insert(entry->path());
    }
    for (const std::filesystem::path& entry : entries) {
      AddText(entry.filename().string());
      pending.push_back(entry);
    }
  }
}

}  // namespace sennit::server

#include "server/repository/layout.h"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graph/core/status.h"
#include "server/http/json.h"
#include "server/log.h"

namespace sennit::server {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 255;
constexpr size_t kMaxVersionDigits = 18;
constexpr size_t kMaxTextBytes = size_t{64} << 20;

}  // namespace

absl::Status CheckModelName(std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes || name.starts_with('.') ||
      name.find('/') != std::string_view::npos || Printable(name) != name) {
    return Invalid(
        "'%s' is not a model name: use 1 to %d bytes of printable text with no '/' and no "
        "leading '.'",
        name.substr(0, kMaxNameBytes), kMaxNameBytes);
  }
  return absl::OkStatus();
}

std::optional<int64_t> ParseVersion(std::string_view text) {
  int64_t version = 0;
  if (text.size() > kMaxVersionDigits || text.starts_with('0') ||
      std::from_chars(text.begin(), text.end(), version).ptr != text.end() || version <= 0) {
    return std::nullopt;
  }
  return version;
}

absl::StatusOr<std::vector<std::string>> Subfolders(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code vanished;
    if (entry->is_directory(vanished)) names.push_back(entry->path().filename().string());
  }
  if (error) return Invalid("cannot read %s: %s", folder.string(), error.message());
  return names;
}

absl::StatusOr<std::vector<int64_t>> StoredVersions(const fs::path& model_folder) {
  SENNIT_ASSIGN_OR_RETURN(const std::vector<std::string> names, Subfolders(model_folder));
  std::vector<int64_t> versions;
  for (const std::string& name : names) {
    if (const std::optional<int64_t> version = ParseVersion(name)) versions.push_back(*version);
  }
  std::ranges::sort(versions);
  return versions;
}

std::optional<fs::path> FindModelFile(std::string_view file_name, const fs::path& version_folder,
                                      const fs::path& model_folder) {
  for (const fs::path& file : {version_folder / file_name, model_folder / file_name}) {
    if (std::error_code error; fs::exists(file, error)) return file;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> ReadBytes(const fs::path& file, size_t most_bytes) {
  std::error_code error;
  const size_t size = fs::file_size(file, error);
  if (error) return Invalid("cannot read %s: %s", file.string(), error.message());
  std::string bytes(std::min(size, most_bytes), '\0');
  std::ifstream stream(file, std::ios::binary);
  if (stream.read(bytes.data(), std::ssize(bytes))) return bytes;
  if (stream.eof()) return Invalid("%s shrank while it was read", file.string());
  return SystemError("cannot read " + file.string());
}

absl::StatusOr<std::string> ReadText(const fs::path& file) {
  SENNIT_ASSIGN_OR_RETURN(std::string text, ReadBytes(file, kMaxTextBytes + 1));
  if (text.size() > kMaxTextBytes) {
    return Invalid("%s is too large; the limit is %d bytes", file.string(), kMaxTextBytes);
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return Invalid("%s is UTF-16; save it as UTF-8", file.string());
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  return text;
}

absl::StatusOr<std::vector<std::string>> ReadLabels(const fs::path& file) {
  SENNIT_ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  std::vector<std::string> labels = absl::StrSplit(text, '\n');
  for (size_t line = 0; line < labels.size(); ++line) {
    std::string& label = labels[line];
    if (!IsUtf8(label)) {
      return Invalid("line %d of %s is not UTF-8; save the file as UTF-8", line + 1, file.string());
    }
    // A label that is only a space stays, as alphabets have one.
    if (const size_t last = label.find_last_not_of(" \t"); last != std::string::npos) {
      label.resize(last + 1);
    }
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

absl::StatusOr<std::vector<std::string>> FindLabels(const fs::path& version_folder,
                                                    const fs::path& model_folder) {
  const std::optional<fs::path> file = FindModelFile(kLabelsFile, version_folder, model_folder);
  if (!file) return std::vector<std::string>();
  return ReadLabels(*file);
}

}  // namespace sennit::server
